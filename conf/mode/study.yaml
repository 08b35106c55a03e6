# @package _global_
# Compare augmenters with a control, on repeated samples of the data (task=augmentation).
mode:
  kind: study
  _target_: nlplab.tasks.augmentation.study.study
  uses_devices: true

study:
  arms: [none, duplicate, eda, bert_prepend]   # augmenters; NAME_unconditioned hides the label from one
  control: duplicate    # the arm that gains are measured from
  repeats: 5            # each has its own sample and training seed, counted up from `seed`
  settings: {}          # an arm's own keys, as in +study.settings.bart_span.beams=3
  judge:
    model: embedding    # the classifier, trained on all rows, that measures fidelity; null: none
    name: null          # its encoder; unset: model.name if you chose one, else that model's default

when_toy:
  data:
    per_class: [3]
  study:
    repeats: 2
