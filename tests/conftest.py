import signal

from hypothesis import settings

# Under `nohup` the commands would inherit an ignored SIGHUP, and some tests end them with it.
signal.signal(signal.SIGHUP, signal.SIG_DFL)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
