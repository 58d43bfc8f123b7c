"""The kinds of file, by their first bytes."""

import re

from bootjack.inputs.files.cells import Buffer
from bootjack.inputs.files.form import FileError

_UNREAD = {
    "a PDF document": rb"%PDF-",
    "a Word document": rb"PK\x03\x04.{,2000}word/|\{\\rtf",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a.{,4}\0|II\*\0|MM\0\*",
    "a web page or XML": rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table))",
    "JSON below a comment or a Markdown fence": rb'(```|//|/\*|#)[^\n]*\n\s*(\[\s*)?\{\s*"',
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "a file of R": rb"RD[AX][23]\n|X\n\0\0\0",
    "a file of SAS": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "a file of MATLAB": rb"MATLAB \d\.\d MAT-file",
    "a file of NumPy": rb"\x93NUMPY|PK\x03\x04.{26,200}\.npy",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an HDF5 or NetCDF file": rb"\x89HDF|CDF[\x01\x02\x05]",
    "an ORC or Avro file": rb"ORC[\0-\x08\x11]|ORC\n[\0-\x1f]|Obj\x01",
    "a compressed archive": rb"BZh\d1AY&|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!\x1a",
}
_SIGNATURES = _UNREAD | {
    "gzip": rb"\x1f\x8b",
    "Parquet": rb"PAR1\x15",
    "a workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Feather": rb"ARROW1\0|FEA1.{,8}\0",
    "JSON": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0",
    "SPSS": rb"\$FL[23]@",
}


def kind_of(data: Buffer) -> str:
    """It is "text" if nothing else fits. A kind that cannot be read is refused."""
    top = bytes(data[:4096])
    kind = next((k for k, sign in _SIGNATURES.items() if re.match(sign, top, re.S)), "text")
    if kind in _UNREAD:
        raise FileError(
            f"It is {kind}, which bootjack does not read. Save its table as CSV, xlsx or Parquet."
        )
    return kind
