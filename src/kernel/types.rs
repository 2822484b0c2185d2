//! Which Rust types may be passed for which C++ ones.
//!
//! Only a certain mismatch counts. Signedness and `const` are ignored, and a struct, an enum, an
//! array or a vector on either side matches anything.

use std::any::TypeId;
use std::fmt;

/// One parameter as Rust would pass it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Passed {
    pub(super) size: usize,
    pub(super) role: Role,
    /// The type of the value, or of the elements pointed to.
    pub(super) primitive: Option<Primitive>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Value,
    /// A pointer that comes alone.
    Pointer,
    /// A pointer that its length follows.
    Slice,
    Length,
}

impl Passed {
    /// `T` is the type of the value, or of the elements pointed to.
    #[inline]
    pub(super) fn new<T: 'static>(role: Role) -> Self {
        let size = match role {
            Role::Value => size_of::<T>(),
            Role::Pointer | Role::Slice | Role::Length => size_of::<usize>(),
        };
        let primitive = Primitive::of::<T>();
        Self {
            size,
            role,
            primitive,
        }
    }
}

impl Role {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Value => "a value",
            Self::Pointer | Self::Slice => "a pointer",
            Self::Length => "a slice's `size_t` length",
        }
    }
}

/// How a number's bits are read, and its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Integer(u8),
    Float(u8),
}
use Encoding::{Float, Integer};

const BYTE: Encoding = Integer(1);
const ADDRESS: Encoding = Integer(size_of::<usize>() as u8);

macro_rules! primitives {
    ($($variant:ident $type:ident $kind:ident,)+) => {
        /// One of Rust's own number types, or `bool`.
        #[derive(Clone, Copy, Debug)]
        pub(super) enum Primitive {
            $($variant,)+
        }

        impl Primitive {
            /// This folds to a constant.
            #[inline]
            pub(super) fn of<T: 'static>() -> Option<Self> {
                $(if TypeId::of::<T>() == TypeId::of::<$type>() {
                    return Some(Self::$variant);
                })+
                None
            }

            fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($type),)+
                }
            }

            fn encoding(self) -> Encoding {
                match self {
                    $(Self::$variant => $kind(size_of::<$type>() as u8),)+
                }
            }
        }
    };
}

primitives! {
    Bool bool Integer,
    I8 i8 Integer, I16 i16 Integer, I32 i32 Integer, I64 i64 Integer, I128 i128 Integer,
    U8 u8 Integer, U16 u16 Integer, U32 u32 Integer, U64 u64 Integer, U128 u128 Integer,
    Isize isize Integer, Usize usize Integer,
    F32 f32 Float, F64 f64 Float,
}

/// A parameter's type, as far as it is compared.
#[derive(Clone, Copy, Debug)]
pub(super) struct CppType {
    /// The name and the encoding of what is behind all the pointers.
    name: &'static str,
    encoding: Option<Encoding>,
    is_const: bool,
    pointers: u8,
}

impl CppType {
    /// A type that matches anything.
    pub(super) const OPAQUE: Self = Self {
        name: "_",
        encoding: None,
        is_const: false,
        pointers: 0,
    };

    /// The type that a mangled symbol writes as this letter.
    pub(super) fn builtin(letter: u8) -> Option<Self> {
        let (name, encoding) = match letter {
            b'v' => ("void", None),
            b'b' => ("bool", Some(BYTE)),
            b'c' => ("char", Some(BYTE)),
            b'a' => ("signed char", Some(BYTE)),
            b'h' => ("unsigned char", Some(BYTE)),
            b's' => ("short", Some(Integer(2))),
            b't' => ("unsigned short", Some(Integer(2))),
            b'i' => ("int", Some(Integer(4))),
            b'j' => ("unsigned", Some(Integer(4))),
            b'l' => ("long", Some(Integer(8))),
            b'm' => ("unsigned long", Some(Integer(8))),
            b'x' => ("long long", Some(Integer(8))),
            b'y' => ("unsigned long long", Some(Integer(8))),
            b'n' => ("__int128", Some(Integer(16))),
            b'o' => ("unsigned __int128", Some(Integer(16))),
            b'f' => ("float", Some(Float(4))),
            b'd' => ("double", Some(Float(8))),
            _ => return None,
        };
        Some(Self {
            name,
            encoding,
            ..Self::OPAQUE
        })
    }

    pub(super) fn qualified(mut self, is_const: bool) -> Self {
        self.is_const |= is_const && self.pointers == 0;
        self
    }

    pub(super) fn pointer_to(mut self) -> Self {
        self.pointers = self.pointers.saturating_add(1);
        self
    }

    #[inline]
    pub(super) fn accepts(&self, passed: &Passed) -> bool {
        let given = passed.primitive.map(Primitive::encoding);
        let agrees = |wanted: Option<Encoding>| wanted.zip(given).is_none_or(|(a, b)| a == b);
        let is_character = self.encoding == Some(BYTE) && self.name != "bool";
        match (passed.role, self.pointers) {
            (Role::Value | Role::Length, 0) => agrees(self.encoding),
            (Role::Value, _) => agrees(Some(ADDRESS)),
            (Role::Length, _) => false,
            (Role::Slice | Role::Pointer, 0) => self.encoding.is_none(),
            // Bytes are untyped storage, unless a length would count them as elements.
            (Role::Pointer, _) if given == Some(BYTE) => true,
            (Role::Slice | Role::Pointer, 1) => is_character || agrees(self.encoding),
            (Role::Slice | Role::Pointer, _) => agrees(Some(ADDRESS)),
        }
    }

    /// Says how it differs from what it does not accept.
    pub(super) fn contrast(&self, passed: &Passed) -> String {
        let declared = match (passed.role, self.pointers) {
            _ if self.name == Self::OPAQUE.name => "is a pointer".to_owned(),
            (Role::Slice | Role::Pointer, 0) => format!("is not a pointer but `{self}`"),
            (Role::Value | Role::Length, 1..) => format!("is a pointer, `{self}`"),
            _ => format!("is `{self}`"),
        };
        let given = match (passed.role, passed.primitive.map(Primitive::name)) {
            (Role::Value, Some(name)) => format!("`{name}`"),
            (Role::Slice, Some(name)) => format!("a slice of `{name}`"),
            (Role::Pointer, Some(name)) => format!("a pointer to `{name}`"),
            (role, _) => role.describe().to_owned(),
        };
        format!("{declared}, but is given {given}")
    }
}

impl fmt::Display for CppType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let qualifier = if self.is_const { "const " } else { "" };
        let stars = "*".repeat(self.pointers.into());
        write!(f, "{qualifier}{}{stars}", self.name)
    }
}
