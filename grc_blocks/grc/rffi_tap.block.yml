id: rffi_tap
label: RFFI Tap
category: '[RFFI]'
flags: [python]

parameters:
- id: config
  label: Configuration
  dtype: file_open
- id: aggregator
  label: Aggregator ID
  dtype: string
  default: rffi_aggregator_0

inputs:
- label: frames
  domain: stream
  dtype: byte

asserts:
- ${ len(config) > 0 }
- ${ aggregator.isidentifier() }

templates:
  imports: import rffi_blocks.companion
  make: |-
    rffi_blocks.companion.tap(
        config=${config},
        aggregator=self.${no_quotes(aggregator)},
    )

documentation: |-
  Sends a random sample of the bursts to "rffi adapter". A missing or stalled adapter costs the stream nothing.

  Input: the RFFI Framer's output.

  Configuration: the TOML file that the adapter, the Classifier and the Aggregator have.
  Aggregator ID: the RFFI Aggregator whose health events count the bursts sent and dropped.

file_format: 1
