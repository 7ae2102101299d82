"""The bytes of an SPC or OPUS file with one simulated scan."""

import struct

from spc_io.high_level import SPC, EvenAxis


def spc_bytes(reflectance, first_nm, last_nm):
    file = SPC(xarray=EvenAxis(first_nm, last_nm, len(reflectance)))
    file.add_subfile(yarray=reflectance)
    data = file.to_spc_raw().to_bytes()
    return data[:28] + bytes([3, 129]) + data[30:]  # nm and reflectance, which the writer leaves out


def opus_bytes(absorbance):
    """At even steps from 10,000 to 4,000 per cm."""

    def parameter(name, kind, value):
        return name + b"\0" + struct.pack("<2h", kind, len(value) // 2) + value

    count, values = len(absorbance), absorbance.astype("<f4").tobytes()
    numbers = {b"FXV": 10_000, b"LXV": 4000, b"CSF": 1, b"MXY": absorbance.max(), b"MNY": absorbance.min()}
    status = parameter(b"NPT", 0, struct.pack("<i", count)) + parameter(b"DPF", 0, struct.pack("<i", 1))
    status += b"".join(parameter(name, 1, struct.pack("<d", value)) for name, value in numbers.items())
    status += parameter(b"DXU", 3, b"WN\0\0") + b"END\0\0\0\0\0"
    directory = struct.pack("<9i", 0x3400, 9, 24, 0x100F, count, 60, 0x101F, len(status) // 4, 60 + len(values))
    return b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622, 24, 3, 3) + directory + values + status
