# @package _global_
# python -m nlplab task=pairs model=ulmfit model.pretrain.files=corpus.txt
model:
  kind: ulmfit
  _target_: nlplab.tasks.pairs.ulmfit.recipe.Ulmfit
  max_length: 150         # words in one question
  vocabulary:
    size: 60000
    min_count: 2
  sizes:
    embedding: 400        # also the last layer's width
    hidden: 1152
    layers: 3
  pretrain:               # with neither files nor a name, there is no pre-training
    files: []             # text with a paragraph a line, or tables with a text column
    name: null            # or a Hub data set, such as Salesforce/wikitext
    subset: null
    revision: null
    max_rows: null        # use a random sample of this many paragraphs
    epochs: 10
    lr: 3.0e-3
  finetune:               # the language model, on the training questions
    epochs: 4             # 0: skip it
    lr: 4.0e-3
  language_model:         # for both of those
    window: 70            # steps of backpropagation through time
    batch_size: 64        # windows
    micro_batch_tokens: 2048
    activation_penalty: 2.0   # on the mean square of the dropped outputs
    change_penalty: 1.0       # on that of the outputs' change from step to step
    dropout: {word: 0.02, input: 0.25, weight: 0.2, hidden: 0.15, output: 0.1}
  dropout: {word: 0.05, input: 0.4, weight: 0.5, hidden: 0.3, output: 0.4}   # the classifier's
  dropout_scale: 0.3      # multiplies those
  rates:                  # in fine-tuning and in the classifier, in place of optim.schedule
    layer_ratio: 2.6      # each group learns at the rate of the one above, divided by this
    cut_share: 0.1        # the share of steps in which the rate rises
    peak_ratio: 32        # the peak rate over the lowest
  gradual_unfreezing: true  # the head first, then one more group each epoch
  head:
    attention: false      # replace the last state by attention from the other question
    similarities: true    # also weigh the vectors' cosine and how well the tokens match
    alignment: 0          # and compare each token with its likest in the other question, at this width
    widths: [512, 256]
    dropout: 0.3

optim:
  lr: 1.0e-2              # the classifier's peak
  betas: [0.7, 0.99]
  batch_size: 64

trainer:
  max_epochs: 7

when_toy:
  model:
    max_length: 32
    sizes: {embedding: 16, hidden: 24}
    pretrain: {max_rows: 200, epochs: 1}
    finetune: {epochs: 1}
