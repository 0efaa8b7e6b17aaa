id: rffi_aggregator
label: RFFI Aggregator
category: '[RFFI]'
flags: [python]

parameters:
- id: rule
  label: Rule
  dtype: enum
  default: "'log-probability'"
  options: ["'log-probability'", "'vote'", "'multinomial'"]
  option_labels: [Summed log-probability, Plurality vote, Multinomial likelihood]
- id: accept
  label: Share to accept
  dtype: real
  default: '0'
  hide: part

inputs:
- label: scores
  domain: stream
  dtype: byte

outputs:
- id: decisions
  domain: message
  optional: true
- id: tracks
  domain: message
  optional: true

asserts:
- ${ 0 <= accept < 1 }

templates:
  imports: import rffi_blocks.aggregator
  make: rffi_blocks.aggregator.Aggregator(rule=${rule}, accept=${accept})

documentation: |-
  Makes one decision per burst.

  Input: the RFFI Classifier's output.
  Output: a PMT dictionary per burst, with emitter (nil if the burst is rejected), nearest, confidence, reason, start_sample, sample_count, time, snr_db, frequency_offset_hz, clipped, frames and model.

  Rule: how the frames of a burst are combined.
  Share to accept: of known emitters' bursts, such as 0.98. Less rejects more strangers. 0 keeps the model's own.

file_format: 1
