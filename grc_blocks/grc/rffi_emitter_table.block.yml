id: rffi_emitter_table
label: RFFI Emitter Table
category: '[RFFI]'
flags: [python, need_qt_gui]

parameters:
- id: update_s
  label: Update period (s)
  dtype: real
  default: '0.25'
  hide: part
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part

inputs:
- id: decisions
  domain: message
- id: tracks
  domain: message
  optional: true

asserts:
- ${ update_s >= 0.01 }

templates:
  imports: import rffi_blocks.emitter_table
  make: |-
    rffi_blocks.emitter_table.EmitterTable(
        update_s=${update_s},
    )
    self._${id}_win = self.${id}.widget
    ${gui_hint() % ('self._%s_win' % id)}

documentation: |-
  A Qt table of who is on the air: each emitter's state, count of bursts, and the figures of its latest burst. Strangers are orange. Rejected bursts that belong to no track are counted by their reason, in brackets.

  Input: the two message ports of an RFFI Receiver or an RFFI Aggregator. Without tracks, the state stays "heard".

  Update period: how often the table is drawn.
  GUI Hint: its place in the window, as for the QT GUI blocks.

file_format: 1
