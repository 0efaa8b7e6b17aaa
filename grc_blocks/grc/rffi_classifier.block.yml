id: rffi_classifier
label: RFFI Classifier
category: '[RFFI]'
flags: [python]

parameters:
- id: model
  label: Model
  dtype: file_open
  hide: ${ 'all' if config else 'none' }
- id: second_model
  label: Second model
  dtype: file_open
  hide: ${ 'none' if second_model else 'part' }
- id: config
  label: Configuration
  dtype: file_open
  hide: ${ 'none' if config else 'part' }
- id: threads
  label: Threads
  dtype: int
  default: '0'
  hide: part
- id: provider
  label: Provider
  dtype: string
  default: cpu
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
- ${ len(model) > 0 or len(config) > 0 }
- ${ threads >= 0 }

templates:
  imports: import rffi_blocks.companion
  make: |-
    rffi_blocks.companion.classifier(
        model=${model},
        second_model=${second_model},
        threads=${threads},
        config=${config},
        provider=${provider},
    )

documentation: |-
  Corrects and conditions the Framer's cuts and runs the model's ONNX network on them. It takes whatever has arrived and never waits for a batch to fill. When a model file is replaced, the new model is swapped in between bursts.

  Input: the RFFI Framer's output.
  Output: batches of scores, for the RFFI Aggregator only.

  Model: a file from "rffi train".
  Second model: optional, for the other task (emitter or modulation), with the same profile, rate and frequency.
  Configuration: a receiver's TOML file, in place of Model. The block then serves that receiver's current model, and each that "rffi adapter" accepts.
  Threads: how many share a backlog of frames. 0 is as many as suit the network.
  Provider: an execution provider of the installed ONNX Runtime, like cpu, cuda or openvino.

file_format: 1
