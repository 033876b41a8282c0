//! Writing values one after another. Numbers, lengths and texts are in the postcard format.

use std::sync::Arc;

use crate::error::{Error, Result, ensure};
use crate::model::{Ordered, Sides};
use crate::posterior::chains::{LANES, Lanes};

pub(crate) trait Stored: Sized {
    fn write(&self, to: &mut Vec<u8>);

    /// Takes a value off the front of `from`.
    fn read(from: &mut &[u8]) -> Result<Self>;
}

pub(super) fn invalid(cause: impl ToString) -> Error {
    Error::Invalid(cause.to_string())
}

macro_rules! by_postcard {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            #[inline]
            fn write(&self, to: &mut Vec<u8>) {
                *to = postcard::to_extend(self, std::mem::take(to)).expect("every sequence has a length");
            }

            #[inline]
            fn read(from: &mut &[u8]) -> Result<Self> {
                let value;
                (value, *from) = postcard::take_from_bytes(from).map_err(invalid)?;
                Ok(value)
            }
        }
    )*};
}
by_postcard!(
    (),
    bool,
    u8,
    u32,
    u64,
    usize,
    f32,
    f64,
    String,
    Arc<str>,
    Box<[u32]>
);

/// Declares a struct's stored fields, with their types, in order. `..rest` gives the others.
macro_rules! stored {
    ($($name:ident { $($field:ident: $type:ty),* $(; ..$rest:expr)? })*) => {$(
        impl Stored for $name {
            fn write(&self, to: &mut Vec<u8>) {
                $(<$type>::write(&self.$field, to);)*
            }

            fn read(from: &mut &[u8]) -> Result<Self> {
                Ok(Self { $($field: <$type>::read(from)?,)* $(..$rest)? })
            }
        }
    )*};
}
pub(super) use stored;

macro_rules! tuples {
    ($(($($type:ident $at:tt),*))*) => {$(
        impl<$($type: Stored),*> Stored for ($($type,)*) {
            fn write(&self, to: &mut Vec<u8>) {
                $(self.$at.write(to);)*
            }

            fn read(from: &mut &[u8]) -> Result<Self> {
                Ok(($($type::read(from)?,)*))
            }
        }
    )*};
}
tuples!((A 0, B 1) (A 0, B 1, C 2));

macro_rules! pointers {
    ($($pointer:ident),*) => {$(
        impl<T: Stored> Stored for $pointer<T> {
            fn write(&self, to: &mut Vec<u8>) {
                T::write(self, to);
            }

            fn read(from: &mut &[u8]) -> Result<Self> {
                T::read(from).map(Self::new)
            }
        }
    )*};
}
pointers!(Arc, Box);

impl<T: Stored> Stored for Option<T> {
    fn write(&self, to: &mut Vec<u8>) {
        self.is_some().write(to);
        self.iter().for_each(|value| value.write(to));
    }

    fn read(from: &mut &[u8]) -> Result<Self> {
        bool::read(from)?.then(|| T::read(from)).transpose()
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn write(&self, to: &mut Vec<u8>) {
        self.len().write(to);
        self.iter().for_each(|value| value.write(to));
    }

    fn read(from: &mut &[u8]) -> Result<Self> {
        let count = usize::read(from)?;
        ensure!(
            count <= from.len(),
            Invalid,
            "a list is longer than the file"
        );
        let mut values = Vec::with_capacity(count.min(from.len() / size_of::<T>().max(1)));
        for _ in 0..count {
            values.push(T::read(from)?);
        }
        Ok(values)
    }
}

impl<T: Stored> Stored for Ordered<T> {
    fn write(&self, to: &mut Vec<u8>) {
        self.len().write(to);
        for (key, value) in self {
            key.write(to);
            value.write(to);
        }
    }

    fn read(from: &mut &[u8]) -> Result<Self> {
        Ok(Vec::<(u64, T)>::read(from)?.into_iter().collect())
    }
}

impl<T: Stored> Stored for Sides<T> {
    fn write(&self, to: &mut Vec<u8>) {
        self.both().into_iter().for_each(|side| side.write(to));
    }

    fn read(from: &mut &[u8]) -> Result<Self> {
        Ok(Self {
            context: T::read(from)?,
            arms: T::read(from)?,
        })
    }
}

impl Stored for Lanes {
    fn write(&self, to: &mut Vec<u8>) {
        to.extend(self.0.map(f32::to_le_bytes).as_flattened());
    }

    fn read(from: &mut &[u8]) -> Result<Self> {
        let bytes = from
            .split_off(..4 * LANES)
            .ok_or_else(|| invalid("it ends too soon"))?
            .as_chunks()
            .0;
        Ok(Self(std::array::from_fn(|lane| {
            f32::from_le_bytes(bytes[lane])
        })))
    }
}
