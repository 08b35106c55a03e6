# @package _global_
# Translate text, from Chinese to English unless told otherwise.
defaults:
  - _self_
  - /filter: none

task:
  _target_: nlplab.tasks.translation.task.Translation
  source: zh              # language codes, which are also the files' endings: train.zh and train.en
  target: en
  bleu_tokenizer: null    # one of sacreBLEU's; unset: the right one for the target language
  remove_overlap: true    # drop training pairs that share a side with a dev or test pair
  max_characters: 50000   # of one line that are translated; the rest is left out and counted. Unset: no limit
  members: 1              # for model=combination: train each system this many times, with other seeds
  allow_sample: true      # false: without data of your own, refuse to train

mono:
  keep: 1             # a share, or a count, of data.mono's lines: the likeliest under a language model of the pairs

pool:
  method: cross_entropy   # or sentvec: how pairs of data.pool are ranked
  keep: 0.5               # a share, or a count, of those that pass the filter
  required: false         # true: refuse to train without a pool

decode:
  method: beam        # beam, greedy or sample
  beam: 8
  margin: 2.5         # a hypothesis this far behind the best in log P leaves the beam; null: none does
  length_penalty: 1.0 # outputs are ranked by log P / ((5 + length) / 6) ^ this
  n_best: 1           # above 1, mode=predict writes a table with this many translations of each line
  temperature: 1.0    # for sampling
  top_k: null         # sample among this many likeliest tokens; unset: among all
  length_ratio: 2.0   # an output has at most length_ratio × the source's tokens + length_extra
  length_extra: 10

ensemble:
  runs: []            # other runs whose probabilities are averaged with those of run=

data:
  max_held_out: 2000
  mono:
    source: null      # text in one language, a sentence a line: a file, or a list of files
    target: null
  pool: null          # more pairs, of which the best are added to the training pairs
  columns:
    source: null      # in a table; unset: the language's code, `source`, or the first of two unnamed columns
    target: null

when_toy:
  filter:
    sentvec:
      width: 16
      epochs: 1
