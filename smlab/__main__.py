"""`python -m smlab`."""

from smlab.cli import main

if __name__ == "__main__":
    main()
