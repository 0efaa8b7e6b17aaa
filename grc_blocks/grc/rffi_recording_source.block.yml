id: rffi_recording_source
label: RFFI Recording Source
category: '[RFFI]'
flags: [python, throttle]

parameters:
- id: recording
  label: Recording
  dtype: file_open
- id: sample_format
  label: Raw format
  dtype: enum
  default: None
  options: [None, "'cu8'", "'cs8'", "'cs16'", "'cf32'"]
  option_labels: [From the file, cu8, cs8, cs16, cf32]
  hide: part
- id: rate_hz
  label: Raw sample rate
  dtype: real
  default: '0'
  hide: part
- id: frequency_hz
  label: Raw frequency
  dtype: real
  default: '0'
  hide: part
- id: channel
  label: Channel
  dtype: int
  default: '-1'
  hide: part

outputs:
- domain: stream
  dtype: complex

asserts:
- ${ len(recording) > 0 }
- ${ rate_hz >= 0 }
- ${ frequency_hz >= 0 }
- ${ channel >= -1 }

templates:
  imports: import rffi_blocks.recording_source
  make: rffi_blocks.recording_source.RecordingSource(recording=${recording}, sample_format=${sample_format}, rate_hz=${rate_hz}, frequency_hz=${frequency_hz}, channel=None if ${channel} < 0 else ${channel})
  callbacks:
  - set_rate_hz(${rate_hz})
  - set_frequency_hz(${frequency_hz})

documentation: |-
  Plays a SigMF, WAV or raw IQ recording once, as fast as it is taken.

  Output: complex samples, tagged with rate, frequency and time as a USRP tags them. The last sample is tagged too, so the Framer finishes its last burst at once.

  Recording: SigMF, WAV or raw IQ.
  Raw format, Raw sample rate, Raw frequency: only for raw IQ whose name does not give them, as g001_433.92M_250k.cu8 does. 0 leaves a value to the file.
  Channel: of SigMF that has several, from 0. With -1, such a recording is refused.

file_format: 1
