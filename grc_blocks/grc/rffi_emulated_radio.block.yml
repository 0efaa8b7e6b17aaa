id: rffi_emulated_radio
label: RFFI Emulated Radio
category: '[RFFI]'
flags: [python, throttle]

parameters:
- id: recording
  label: Recording
  dtype: file_open
- id: repeat
  label: Repeat
  dtype: bool
  default: 'True'
  options: ['True', 'False']
  option_labels: ['Yes', 'No']
- id: speed
  label: Speed
  dtype: real
  default: '1'
- id: buffer_s
  label: Buffer (s)
  dtype: real
  default: '0.1'
  hide: part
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
- ${ speed > 0 }
- ${ buffer_s > 0 }
- ${ rate_hz >= 0 }
- ${ frequency_hz >= 0 }
- ${ channel >= -1 }

templates:
  imports: import rffi_blocks.emulated_radio
  make: |-
    rffi_blocks.emulated_radio.EmulatedRadio(
        recording=${recording},
        sample_format=${sample_format},
        rate_hz=${rate_hz},
        frequency_hz=${frequency_hz},
        repeat=${repeat},
        speed=${speed},
        buffer_s=${buffer_s},
        channel=None if ${channel} < 0 else ${channel},
    )
  callbacks:
  - set_rate_hz(${rate_hz})
  - set_frequency_hz(${frequency_hz})

documentation: |-
  Plays a recording as a USRP would deliver it: paced, and losing samples when it is not read in time. It needs no Throttle.

  Output: complex samples, tagged rx_time, rx_rate and rx_freq at the start and after each retune and overflow.

  Recording: SigMF or raw IQ.
  Repeat: start again at the end.
  Speed: seconds of the recording per second.
  Buffer: the radio overflows when it is this far ahead of its reader.
  Raw format, Raw sample rate, Raw frequency: only for raw IQ whose name does not give them. 0 leaves a value to the file.
  Channel: of SigMF that has several, from 0. With -1, such a recording is refused.

file_format: 1
