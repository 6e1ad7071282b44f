"""Build guardjit into an environment under build/, and run its demo."""

from environments import prepare, run, this_version

if __name__ == "__main__":
    run(prepare(this_version()), "-m", "guardjit", "demo")
