"""The start of the command, which may have been installed without its libraries."""

import sys


def main() -> None:
    try:
        from sql_surgeon.client.app import run
    except ImportError as error:
        sys.exit(
            f"sql-surgeon: {error}. Install the package with its extra: in a clone,"
            ' pip install ".[client]".'
        )
    run()


if __name__ == "__main__":
    main()
