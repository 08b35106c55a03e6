# @package _global_
# python -m nlplab task=translation model=transformer size=laptop
defaults:
  - _self_
  - /size: laptop

model:
  kind: transformer
  _target_: nlplab.tasks.translation.techniques.predictor.TransformerWithTechniques
  name: null              # a finished run to start from; its shape, direction and BPE are kept
  max_length: 256         # tokens; longer training pairs are skipped, and longer inputs split into sentences
  label_smoothing: 0.1
  right_to_left: false    # write the output from its end
  bpe:
    joint: false          # one vocabulary, of both sizes together, and one embedding for both languages
    source_size: null     # unset: the language's characters, and more merges the larger the corpus is
    target_size: null
  techniques: []          # applied to the trained model in this order: bt, jt, dul, dsl, dl, r2l, ar, more
  # A technique trains for `length` times the epochs or steps above, at `rate` times the peak learning rate.
  back_translation:
    method: beam          # or greedy or sample
    beam: 4
    tagged: false         # mark synthetic sources; this key, beam and ratio hold for joint training too
    ratio: 1.0            # real pairs are repeated until each has about this many back-translated sentences
    length: 0.5
    rate: 1.0
  joint_training:
    rounds: 3             # it ends sooner if dev BLEU stalls
    n_best: 2
    length: 0.25
    rate: 0.5
  dual:
    method: beam          # or sample: how a round trip's translations are drawn
    samples: 2
    mono_share: 0.5       # sentences of each language that make the round trip, for each real pair
    lm_weight: 0.0        # the language model's share of the reward; He et al. take 0.005
    duality_weight: 0.01  # of the supervised term
    lm_order: 3
    length: 0.25
    rate: 0.2
  agreement:
    rounds: 2             # between two of them the helper takes a turn
    method: sample        # or beam or greedy: how both models' translations are drawn
    samples: 2
    weight: 1.0
    clip: 1.0             # the bound on log Q - log P, less its baseline
    length: 0.15
    rate: 0.2
  deliberation:           # for model=deliberation
    draft_beam: 2         # outside training, where drafts are sampled
    policy_weight: 1.0    # of the first decoder's policy gradient
    first_weight: 1.0     # of its own cross-entropy, which keeps its drafts translations
    length: 0.25
    rate: 0.3

optim:
  betas: [0.9, 0.98]
  eps: 1.0e-9
  noam_factor: null       # k in the rate k / sqrt(width) × min(step^-0.5, step × warmup^-1.5); replaces lr and schedule

when_toy:
  model:
    width: 32
    heads: 2
    feed_forward: 64
    encoder_layers: 1
    decoder_layers: 1
    bpe:
      source_size: null
      target_size: null
    joint_training:
      rounds: 2
  decode:
    beam: 2
  trainer:
    max_steps: -1
