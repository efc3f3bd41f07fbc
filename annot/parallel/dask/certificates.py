"""The TLS certificates of a cluster. Any of its keys allows running code on all of its hosts."""

import os
import secrets
import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

from annot.errors import InputError

Role = Literal["scheduler", "worker", "client"]

ROLES: tuple[Role, ...] = ("scheduler", "worker", "client")

_CA_FILE_NAME = "ca.pem"
_VALIDITY_PERIOD = timedelta(days=5 * 365)
# Certificates are backdated, because the clocks of other hosts may be behind.
_MAX_CLOCK_SKEW = timedelta(days=1)


class _Credentials(NamedTuple):
    certificate: Any
    private_key: Any


def resolve_tls_directory(directory: Path | None) -> Path:
    """Return `directory`, else `$ANNOT_TLS`, else annot/tls in the configuration directory."""
    config_directory = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    directory = directory or Path(os.environ.get("ANNOT_TLS") or config_directory / "annot" / "tls")
    return directory.expanduser().absolute()


def create_certificates(directory: Path) -> None:
    """Write a new CA certificate, and a certificate and key for each role, into `directory`.

    The CA's private key is discarded, so no further certificate can be issued.

    Raises:
        InputError: If one of the files already exists.
    """
    from cryptography.hazmat.primitives import serialization

    names = [_CA_FILE_NAME, *(f"{role}.{suffix}" for role in ROLES for suffix in ("pem", "key"))]
    if existing_names := [name for name in names if os.path.lexists(directory / name)]:
        raise InputError(
            f"{directory} already contains {existing_names[0]}, which a cluster may be using; give "
            "another directory with --tls, or delete its files"
        )
    pem = serialization.Encoding.PEM
    authority = _issue_certificate(f"annot cluster {secrets.token_hex(8)}", None)
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    _write_new_file(directory / _CA_FILE_NAME, authority.certificate.public_bytes(pem), 0o644)
    for role in ROLES:
        certificate, private_key = _issue_certificate(role, authority)
        key_bytes = private_key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        _write_new_file(directory / f"{role}.pem", certificate.public_bytes(pem), 0o644)
        _write_new_file(directory / f"{role}.key", key_bytes, 0o600)


def find_tls_files(role: Role, directory: Path) -> tuple[Path, Path, Path]:
    """Return the paths of the CA certificate, and of the certificate and key of `role`.

    Raises:
        InputError: If a file is missing from `directory`, or other users can access the key.
    """
    ca_path, certificate_path, key_path = (
        directory / name for name in (_CA_FILE_NAME, f"{role}.pem", f"{role}.key")
    )
    for path in (ca_path, certificate_path, key_path):
        if not path.is_file():
            raise InputError(
                f"{path} does not exist; run `annot cluster init` on one host and copy its "
                "directory to the others, or give that directory with --tls"
            )
    if key_path.stat().st_mode & 0o077:
        raise InputError(
            f"other users can access {key_path}, and with it the cluster; run `chmod 600` on it"
        )
    return ca_path, certificate_path, key_path


def load_security(role: Role, directory: Path) -> Any:
    """Return the `distributed.Security` for mutual TLS 1.3 in `role`.

    Raises:
        InputError: If the files in `directory` are missing, unprotected, corrupt or mismatched.
    """
    from distributed import Security

    ca_path, certificate_path, key_path = find_tls_files(role, directory)
    security = Security(
        require_encryption=True,
        tls_min_version=ssl.TLSVersion.TLSv1_3,
        tls_ca_file=str(ca_path),
        **{f"tls_{role}_cert": str(certificate_path), f"tls_{role}_key": str(key_path)},
    )
    try:
        security.get_connection_args(role)
    except ssl.SSLError as error:
        raise InputError(
            f"the certificates in {directory} are corrupt or do not match their keys; copy them "
            "again"
        ) from error
    return security


def _issue_certificate(common_name: str, authority: _Credentials | None) -> _Credentials:
    """Create a key and its certificate, signed by `authority`; with None, a self-signed CA's."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec

    private_key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    builder = x509.CertificateBuilder(
        issuer_name=authority.certificate.subject if authority else subject,
        subject_name=subject,
        public_key=private_key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - _MAX_CLOCK_SKEW,
        not_valid_after=now + _VALIDITY_PERIOD,
    ).add_extension(x509.BasicConstraints(ca=authority is None, path_length=None), critical=True)
    signing_key = authority.private_key if authority else private_key
    return _Credentials(builder.sign(signing_key, hashes.SHA256()), private_key)


def _write_new_file(path: Path, content: bytes, mode: int) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
