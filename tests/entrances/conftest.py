from tests.remote.machines import machines, sshd  # noqa: F401
