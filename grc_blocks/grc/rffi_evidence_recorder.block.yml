id: rffi_evidence_recorder
label: RFFI Evidence Recorder
category: '[RFFI]'
flags: [python]

parameters:
- id: aggregator
  label: Aggregator ID
  dtype: string
  default: rffi_aggregator_0
- id: model
  label: Model
  dtype: file_open
- id: folder
  label: Folder
  dtype: dir_select
  default: evidence
- id: save
  label: Save
  dtype: enum
  default: "'strangers'"
  options: ["'strangers'", "'rejected'", "'mismatches'", "'all'", "'none'"]
  option_labels: [Strangers, All rejected bursts, Forgers, All bursts, Only the tracks below]
- id: tracks
  label: Also these tracks
  dtype: string
  hide: ${ 'none' if tracks else 'part' }
- id: quota_mb
  label: Quota (MB)
  dtype: real
  default: '1000'
- id: rate_hz
  label: Sample rate
  dtype: real
  default: '0'
  hide: part
- id: frequency_hz
  label: Centre frequency
  dtype: real
  default: '0'
  hide: part
- id: live
  label: Live
  dtype: bool
  default: 'False'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: bursts_per_s
  label: Bursts per second
  dtype: int
  default: '20'
  hide: ${ 'part' if live else 'all' }
- id: ring_mb
  label: Ring (MB)
  dtype: real
  default: '128'
  hide: ${ 'part' if live else 'all' }

inputs:
- domain: stream
  dtype: complex

asserts:
- ${ aggregator.isidentifier() }
- ${ len(model) > 0 }
- ${ len(folder) > 0 }
- ${ quota_mb > 0 }
- ${ rate_hz >= 0 }
- ${ frequency_hz >= 0 }
- ${ bursts_per_s >= 1 }
- ${ ring_mb >= 1 }

templates:
  imports: import rffi_blocks.companion
  make: |-
    rffi_blocks.companion.evidence_recorder(
        aggregator=self.${no_quotes(aggregator)},
        model=${model},
        folder=${folder},
        tracks=${tracks},
        rate_hz=${rate_hz},
        frequency_hz=${frequency_hz},
        live=${live},
        save=${save},
        quota_mb=${quota_mb},
        bursts_per_s=${bursts_per_s},
        ring_mb=${ring_mb},
    )
  callbacks:
  - set_rate_hz(${rate_hz})
  - set_frequency_hz(${frequency_hz})

documentation: |-
  Saves the IQ of chosen bursts as SigMF, one recording each, with the decision as its annotation. The folder is valid data for "rffi train" and "rffi enroll".

  Input: the very stream that the RFFI Framer gets.

  Aggregator ID: the RFFI Aggregator that decides on this stream.
  Model: the file that the Framer has.
  Folder: gets a subfolder for each track.
  Save: which bursts.
  Also these tracks: emitters or strangers, separated by commas.
  Quota: the block's oldest files are deleted to stay within it. It deletes no others.
  Sample rate, Centre frequency: as for the Framer.
  Live: Yes for a radio, which is never held up: what cannot be saved is dropped and counted. No for a file, of which nothing is dropped.
  Bursts per second: live, the most that are saved.
  Ring: live, the most memory that the latest samples may take.

file_format: 1
