"""How long, how fast and under which seed a model trains, from the settings of Base's training."""

from nlplab.config.settings import Settings

MEMBER_SEEDS_APART = 1_000_003  # so that the members of one seed are not those of the next
SCHEDULE_KEYS = ("length", "rate", "rounds")  # of a technique's section


def for_member(training: Settings, member: int) -> Settings:
    return training.replace(seed=(training.seed + MEMBER_SEEDS_APART * member) % 2**32)


def continued(training: Settings, technique: Settings, stretch: float = 1.0) -> Settings:
    """Base's schedule at the technique's `length` and `rate`. `stretch` multiplies epochs, but not a count of steps."""

    def scaled(count: float, factor: float) -> int:
        return max(1, round(count * factor))

    # A warm-up of Base's own steps could outlast a short training, which would then end at its highest rate.
    warmup = training.warmup if training.warmup < 1 else scaled(training.warmup, technique.length)
    training = training.replace(lr=training.lr * technique.rate, warmup=warmup)
    if training.max_steps > 0:
        return training.replace(max_steps=scaled(training.max_steps, technique.length))
    return training.replace(max_epochs=scaled(scaled(training.max_epochs, technique.length), stretch))
