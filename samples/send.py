"""Send message files to the gateway that `make run` started."""

import argparse
import smtplib
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--port", type=int, default=10025)
    arguments = parser.parse_args()
    try:
        for path in arguments.files:
            message = b"".join(line + b"\r\n" for line in path.read_bytes().splitlines())
            with smtplib.SMTP("127.0.0.1", arguments.port, "localhost") as smtp:
                smtp.ehlo()
                smtp.mail(f"{path.stem}@example.org")
                smtp.rcpt("you@example.com")
                code, text = smtp.data(message)
            print(f"{path}: {code} {text.decode()}")
    except ConnectionRefusedError:
        sys.exit(f"Nothing listens on port {arguments.port}; start `make run` first.")
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
