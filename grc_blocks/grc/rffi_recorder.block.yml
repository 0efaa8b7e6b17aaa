id: rffi_recorder
label: RFFI Recorder
category: '[RFFI]'
flags: [python]

parameters:
- id: path
  label: Recording
  dtype: file_save
- id: label
  label: Label
  dtype: string
- id: seconds
  label: Seconds
  dtype: real
  default: '0'
- id: rate_hz
  label: Sample rate
  dtype: real
  default: samp_rate
- id: frequency_hz
  label: Centre frequency
  dtype: real
  default: '0'
- id: datatype
  label: Data type
  dtype: enum
  default: "'cf32'"
  options: ["'cf32'", "'cs16'"]
  option_labels: [cf32, cs16]
  hide: part
- id: live
  label: Live
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
  hide: part
- id: settle_s
  label: Settling time (s)
  dtype: real
  default: '0.01'
  hide: ${ 'part' if live else 'all' }

inputs:
- domain: stream
  dtype: complex

asserts:
- ${ len(path) > 0 }
- ${ seconds >= 0 }
- ${ rate_hz > 0 }
- ${ frequency_hz >= 0 }
- ${ settle_s >= 0 }

templates:
  imports: import rffi_blocks.recorder
  make: |-
    rffi_blocks.recorder.Recorder(
        path=${path},
        rate_hz=${rate_hz},
        frequency_hz=${frequency_hz},
        label=${label},
        seconds=${seconds},
        datatype=${datatype},
        live=${live},
        settle_s=${settle_s},
    )
  callbacks:
  - set_rate_hz(${rate_hz})
  - set_frequency_hz(${frequency_hz})

documentation: |-
  Writes labelled SigMF for "rffi train" and "rffi enroll", as "rffi record" does. Each overflow and retune starts a new capture segment.

  Input: complex samples. The tags rx_rate and rx_freq override the two settings, except after a decimator: a sample rate far below the tagged one holds, and the frequency with it.

  Recording: NAME gives NAME.sigmf-meta and NAME.sigmf-data. If either exists, the flowgraph does not start.
  Label: the one transmitter that is on the air. Leave it empty for a mixed band.
  Seconds: the flowgraph ends after this much. 0 records until it is stopped.
  Sample rate, Centre frequency: the input's. 0 is an unknown frequency. The frequency can change while the flowgraph runs; a new rate ends the recording.
  Data type: cs16 takes half the space, and clips at 1.
  Live: Yes for a radio. The host's clock then stands in for an rx_time that is missing or not UTC.
  Settling time: discarded after a retune.

file_format: 1
