id: rffi_classifier
label: RFFI Classifier
category: '[RFFI]'
flags: [python]

parameters:
- id: model
  label: Model
  dtype: file_open
- id: second_model
  label: Second model
  dtype: file_open
  hide: ${ 'none' if second_model else 'part' }
- id: threads
  label: Threads
  dtype: int
  default: '1'
  hide: part

inputs:
- label: frames
  domain: stream
  dtype: byte

outputs:
- label: scores
  domain: stream
  dtype: byte

asserts:
- ${ len(model) > 0 }
- ${ threads >= 1 }

templates:
  imports: import rffi_blocks.classifier
  make: rffi_blocks.classifier.Classifier(models=[path for path in (${model}, ${second_model}) if path], threads=${threads})

documentation: |-
  Corrects and conditions the Framer's cuts and runs the model's ONNX network on them. It takes whatever has arrived and never waits for a batch to fill.

  Input: the RFFI Framer's output.
  Output: batches of scores, for the RFFI Aggregator only.

  Model: a file from "rffi train".
  Second model: optional, for the other task (emitter or modulation), with the same profile, rate and frequency.
  Threads: for ONNX Runtime. One suits the default network.

file_format: 1
