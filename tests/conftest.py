import signal

# Started with `&`, the tests would hand an ignored SIGINT to every command that they mean to interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
