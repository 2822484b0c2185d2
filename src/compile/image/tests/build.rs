//! Builds the smallest images that the readers accept.

use serde::Serialize;

const SYMTAB: u32 = 2;
const STRTAB: u32 = 3;
const NOTE: u32 = 7;
const DYNSYM: u32 = 11;
const PROGBITS: u32 = 1;
const WRITABLE: u64 = 1;

const OBJECT: u8 = 1;
const FUNCTION: u8 = 2;

/// Name, type, flags and contents.
type Section<'a> = (&'a str, u32, u64, &'a [u8]);
/// Name, type, `st_other`, and the name of its section.
type Symbol<'a> = (&'a str, u8, u8, &'a str);

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub machine: u16,
    pub abi_version: u8,
    pub flags: u32,
}

macro_rules! little_endian {
    ($($number:expr),* $(,)?) => { [$(&$number.to_le_bytes()[..]),*].concat() };
}
pub(super) use little_endian;

pub(super) fn elf(header: Header, sections: &[Section], table: u32, symbols: &[Symbol]) -> Vec<u8> {
    const BEFORE_GIVEN: usize = 3;
    let mut strings = vec![0];
    let mut intern = |name: &str| {
        let offset = strings.len() as u32;
        strings.extend(name.bytes().chain([0]));
        offset
    };
    let mut entries = vec![0; 24];
    for &(name, kind, other, section) in symbols {
        let index = BEFORE_GIVEN
            + sections
                .iter()
                .position(|given| given.0 == section)
                .unwrap();
        entries.extend(little_endian![
            intern(name),
            kind,
            other,
            index as u16,
            0_u64,
            4_u64
        ]);
    }
    let mut names = vec![0, intern(".strtab"), intern(".symbols")];
    names.extend(sections.iter().map(|section| intern(section.0)));
    let tables: [Section; BEFORE_GIVEN] = [
        ("", 0, 0, &[]),
        ("", STRTAB, 0, &strings),
        ("", table, 0, &entries),
    ];

    let (mut body, mut headers) = (Vec::new(), Vec::new());
    for (&(_, kind, flags, data), name) in tables.iter().chain(sections).zip(&names) {
        let (offset, size) = (64 + body.len() as u64, data.len() as u64);
        let link = u32::from(kind == table);
        headers.extend(little_endian![name, kind, flags, 0_u64, offset, size]);
        headers.extend(little_endian![link, 0_u32, 4_u64, 0_u64]);
        body.extend(data);
    }
    [
        b"\x7fELF\x02\x01\x01\x00".to_vec(),
        little_endian![
            u64::from(header.abi_version),
            3_u16,
            header.machine,
            1_u32,
            0_u64,
            0_u64
        ],
        little_endian![64 + body.len() as u64, header.flags, 64_u16, 56_u16, 0_u16],
        little_endian![64_u16, names.len() as u16, 1_u16],
        body,
        headers,
    ]
    .concat()
}

/// A kernel `scale(float *, int)`, a writable `counter` and a read-only `table`.
pub(super) fn code_object(target: &str) -> Vec<u8> {
    #[derive(Serialize)]
    #[serde(untagged)]
    enum Value {
        Number(u64),
        Text(String),
        List(Vec<Value>),
        Map(std::collections::BTreeMap<&'static str, Value>),
    }
    let text = |text: &str| Value::Text(text.to_owned());
    let argument = |offset, size, kind| {
        let (offset, size) = (Value::Number(offset), Value::Number(size));
        Value::Map(
            [
                (".offset", offset),
                (".size", size),
                (".value_kind", text(kind)),
            ]
            .into(),
        )
    };
    let arguments = vec![
        argument(0, 8, "global_buffer"),
        argument(8, 4, "by_value"),
        argument(16, 4, "hidden_block_count_x"),
    ];
    let kernel = [
        (".name", text("scale")),
        (".symbol", text("scale.kd")),
        (".kernarg_segment_size", Value::Number(20)),
        (".args", Value::List(arguments)),
    ];
    let metadata = [
        (
            "amdhsa.target",
            text(&format!("amdgcn-amd-amdhsa--{target}")),
        ),
        (
            "amdhsa.kernels",
            Value::List(vec![Value::Map(kernel.into())]),
        ),
    ];
    code_object_with(&rmp_serde::to_vec(&Value::Map(metadata.into())).unwrap())
}

pub(super) fn code_object_with(metadata: &[u8]) -> Vec<u8> {
    let sizes = little_endian![7_u32, metadata.len() as u32, 32_u32];
    let note = [&sizes[..], b"AMDGPU\0\0", metadata].concat();
    elf(
        Header {
            machine: 224,
            abi_version: 3,
            flags: 0,
        },
        &[
            (".note", NOTE, 0, &note),
            (".rodata", PROGBITS, 0, &[0; 4]),
            (".data", PROGBITS, WRITABLE, &[0; 4]),
        ],
        DYNSYM,
        &[
            ("scale.kd", OBJECT, 0, ".rodata"),
            ("counter", OBJECT, 0, ".data"),
            ("table", OBJECT, 0, ".rodata"),
            ("__hip_cuid_1234", OBJECT, 0, ".data"),
        ],
    )
}

/// The same contents as [`code_object`].
pub(super) fn cubin(abi_version: u8, flags: u32) -> Vec<u8> {
    let parameter = |position: u16, offset: u16, size: u32| {
        little_endian![
            4_u8,
            0x17_u8,
            12_u16,
            0_u32,
            position,
            offset,
            size << 18 | 0x1f000
        ]
    };
    let total = little_endian![3_u8, 0x19_u8, 12_u16];
    let attributes = [parameter(1, 8, 4), parameter(0, 0, 8), total].concat();
    elf(
        Header {
            machine: 190,
            abi_version,
            flags,
        },
        &[
            (".nv.info.scale", 0x7000_0000, 0, &attributes),
            (".text.scale", PROGBITS, 0, &[0; 4]),
            (".nv.global.init", PROGBITS, WRITABLE, &[0; 4]),
            (".nv.constant3", PROGBITS, 0, &[0; 4]),
        ],
        SYMTAB,
        &[
            ("scale", FUNCTION, 0x10, ".text.scale"),
            ("$scale$helper", FUNCTION, 0, ".text.scale"),
            ("counter", OBJECT, 0, ".nv.global.init"),
            ("table", OBJECT, 0, ".nv.constant3"),
            ("$str", OBJECT, 0, ".nv.global.init"),
        ],
    )
}

/// An empty entry for the host, as clang writes, and a [`code_object`] for each target.
pub(super) fn bundle(targets: &[&str]) -> Vec<u8> {
    let mut entries = vec![("host-x86_64-unknown-linux--".to_owned(), Vec::new())];
    for target in targets {
        entries.push((
            format!("hipv4-amdgcn-amd-amdhsa--{target}"),
            code_object(target),
        ));
    }
    let mut table = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    table.extend((entries.len() as u64).to_le_bytes());
    let start = table.len()
        + entries
            .iter()
            .map(|(name, _)| 24 + name.len())
            .sum::<usize>();
    let mut body = Vec::new();
    for (name, contents) in entries {
        let offset = (start + body.len()) as u64;
        table.extend(little_endian![
            offset,
            contents.len() as u64,
            name.len() as u64
        ]);
        table.extend(name.bytes());
        body.extend(contents);
    }
    [table, body].concat()
}
