# AdamW, its schedule and the batches. The sizes are global: they do not change with the number of devices.
lr: 1.0e-4
weight_decay: 0.01          # not applied to biases and norms
betas: [0.9, 0.999]
eps: 1.0e-8
muon: false                 # update the matrices inside Transformer layers by Muon; meant for training from scratch
schedule: linear            # after the warm-up: linear, cosine, constant or inverse_sqrt
warmup: 0.05                # a share of all steps, or a count
batch_size: 32              # the most rows in a batch; null: batch_tokens alone decides
batch_tokens: null          # the most tokens in a batch, padding included
micro_batch_tokens: 8192    # the most tokens in one pass; halved when memory runs out
patience: null              # stop after this many dev scores without a new best
