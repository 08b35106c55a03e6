# @package _global_
# A Transformer for tens of thousands of pairs and a CPU.
model:
  width: 256
  heads: 4
  feed_forward: 1024
  encoder_layers: 3
  decoder_layers: 3
  dropout: 0.2
  average_checkpoints: 3    # average the weights at the last dev scores; kept if dev prefers it to the best one

optim:
  muon: true
  lr: 4.0e-3
  warmup: 0.1
  weight_decay: 0.1
  batch_size: 256
  batch_tokens: 4096

trainer:
  max_epochs: 12
