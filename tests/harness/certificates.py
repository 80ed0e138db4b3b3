"""Throwaway certificates and password hashes."""
import ctypes
import secrets
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Identity:
    certificate: Path
    key: Path

    def issue(self, name: str, *extensions: str) -> "Identity":
        return make(self.key.parent, name, "-CA", self.certificate, "-CAkey", self.key,
                    *(part for extension in extensions for part in ("-addext", extension)))

    def leaf(self, name: str, names: str = "IP:127.0.0.1,IP:::1", use: str = "serverAuth,clientAuth") -> "Identity":
        return self.issue(name, "basicConstraints=CA:FALSE", f"subjectAltName={names}", f"extendedKeyUsage={use}")

    def trusted_by_client(self, client: "Identity | None" = None) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.certificate)
        if client:
            context.load_cert_chain(client.certificate, client.key)
        return context


def make(folder: Path, name: str, *options: str | Path) -> Identity:
    """Without options, a self-signed authority."""
    made = Identity(folder / f"{name}.crt", folder / f"{name}.key")
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-days", "2", "-subj", f"/CN={name}", "-keyout", made.key, "-out", made.certificate,
                    *(options or ["-addext", "keyUsage=keyCertSign"])], check=True, capture_output=True)
    return made


def bcrypt(password: str, cost: int = 4, kind: str = "2y") -> str:
    crypt = ctypes.CDLL("libcrypt.so.1").crypt
    crypt.restype = ctypes.c_char_p
    return str(crypt(password.encode(), f"${kind}${cost:02}${secrets.token_hex(11)}".encode()).decode())
