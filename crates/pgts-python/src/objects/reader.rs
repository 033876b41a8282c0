//! Reading plain objects in place. No Python code runs meanwhile, so they cannot change.
//!
//! Every method gives `None` for an object that is not plain.

use std::sync::{Arc, Mutex};

use numpy::{PyArray1, PyArrayMethods, PyUntypedArray};
use pgts::{Arm, Features, FeaturesBuilder, Request, Symbol, Value};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

/// The strings that a table remembers, as a power of two.
const SYMBOL_BITS: u32 = 12;

/// A longer string is not worth keeping alive.
const LONGEST_KEPT: usize = 128;

/// Strings that have been converted, by a hash of their address.
#[derive(Default)]
struct Symbols {
    /// Holding the object keeps its address from being reused.
    kept: Vec<Option<(Py<PyString>, Symbol)>>,
    long: Option<Symbol>,
}

impl Symbols {
    const EMPTY: Self = Self {
        kept: Vec::new(),
        long: None,
    };

    fn get(&mut self, given: &Bound<'_, PyAny>) -> Option<&Symbol> {
        let given = given.cast_exact::<PyString>().ok()?;
        if self.kept.is_empty() {
            self.kept.resize_with(1 << SYMBOL_BITS, || None);
        }
        let hash = (given.as_ptr() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let place = &mut self.kept[(hash >> (64 - SYMBOL_BITS)) as usize];
        if !place.as_ref().is_some_and(|(kept, _)| given.is(kept)) {
            let symbol = Symbol::new(given.to_str().ok()?);
            if symbol.as_str().len() > LONGEST_KEPT {
                return Some(self.long.insert(symbol));
            }
            *place = Some((given.clone().unbind(), symbol));
        }
        place.as_ref().map(|(_, symbol)| symbol)
    }
}

/// What earlier calls converted, since most calls repeat their names, categories and arms.
#[derive(Default)]
pub struct Reader {
    names: Symbols,
    categories: Symbols,
    offer: Option<Request>,
}

pub fn with_reader<T>(read: impl FnOnce(&mut Reader) -> T) -> T {
    static READER: Mutex<Reader> = Mutex::new(Reader {
        names: Symbols::EMPTY,
        categories: Symbols::EMPTY,
        offer: None,
    });
    // Under the GIL it is taken only if a finaliser calls back in, and waiting would never end.
    match READER.try_lock() {
        Ok(mut reader) => read(&mut reader),
        Err(_) => read(&mut Reader::default()),
    }
}

fn as_str<'a>(given: &'a Bound<'_, PyAny>) -> Option<&'a str> {
    given.cast_exact::<PyString>().ok()?.to_str().ok()
}

fn as_number(given: &Bound<'_, PyAny>) -> Option<f64> {
    if given.is_exact_instance_of::<PyInt>() {
        return given.extract::<i64>().ok().map(|whole| whole as f64);
    }
    given.cast::<PyFloat>().ok().map(|number| number.value())
}

fn as_vector(given: &Bound<'_, PyAny>) -> Option<Arc<[f64]>> {
    fn copy<T: numpy::Element + Copy + Into<f64>>(given: &Bound<'_, PyAny>) -> Option<Arc<[f64]>> {
        let array = given.cast::<PyArray1<T>>().ok()?.try_readonly().ok()?;
        let numbers = array.as_slice().ok().filter(|all| !all.is_empty())?;
        Some(numbers.iter().map(|&number| number.into()).collect())
    }
    // A subclass, such as a masked array, may mean something else by its numbers.
    let is_array = given.get_type().is(given.py().get_type::<PyUntypedArray>());
    is_array.then(|| copy::<f64>(given).or_else(|| copy::<f32>(given)))?
}

fn as_numbers(list: &Bound<'_, PyList>) -> Option<Arc<[f64]>> {
    as_number(&list.iter().next()?)?;
    let mut numbers = Vec::with_capacity(list.len());
    for item in list.iter() {
        numbers.push(as_number(&item)?);
    }
    Some(numbers.into())
}

impl Reader {
    /// Reads a dictionary, or `None`.
    pub fn features(&mut self, given: &Bound<'_, PyAny>) -> Option<Features> {
        if given.is_none() {
            return Some(Features::new());
        }
        let given = given.cast_exact::<PyDict>().ok()?;
        let mut features = FeaturesBuilder::with_capacity(given.len());
        for (name, value) in given.iter() {
            let name = self.names.get(&name)?;
            if value.is_exact_instance_of::<PyString>() {
                features.set_category(name, self.categories.get(&value)?);
            } else if let Some(number) = as_number(&value) {
                features.set(name, number);
            } else if let Ok(flag) = value.cast::<PyBool>() {
                features.set(name, flag.is_true());
            } else if value.is_none() {
                features.set(name, Value::Absent);
            } else if let Ok(list) = value.cast_exact::<PyList>() {
                if let Some(numbers) = as_numbers(list) {
                    features.set(name, Value::Vector(numbers));
                    continue;
                }
                let items = list.iter().map(|item| self.categories.get(&item).cloned());
                features.set_list(name, &items.collect::<Option<Vec<_>>>()?);
            } else {
                features.set(name, Value::Vector(as_vector(&value)?));
            }
        }
        Some(features.build())
    }

    /// Reads a list of ids, or a dictionary from id to features.
    pub fn arms(&mut self, given: &Bound<'_, PyAny>) -> Option<Request> {
        if let Ok(described) = given.cast_exact::<PyDict>() {
            let pairs = described.iter().map(|(id, features)| (id, Some(features)));
            return self.arms_from(pairs);
        }
        let ids = given.cast_exact::<PyList>().ok()?.iter();
        self.arms_from(ids.map(|id| (id, None)))
    }

    fn arms_from<'py>(
        &mut self,
        given: impl ExactSizeIterator<Item = (Bound<'py, PyAny>, Option<Bound<'py, PyAny>>)>,
    ) -> Option<Request> {
        let (offer, count) = (self.offer.take(), given.len());
        let last = offer.as_ref().map_or(&[][..], Request::arms);
        // It stays empty for as long as the arms are those of the last call.
        let mut arms: Vec<Arm> = Vec::new();
        for (index, (id, features)) in given.enumerate() {
            let known = last
                .get(index)
                .filter(|arm| is_arm(arm, &id, features.as_ref()));
            if arms.is_empty() {
                if known.is_some() && count == last.len() {
                    continue;
                }
                arms.reserve_exact(count);
                arms.extend_from_slice(&last[..index]);
            }
            arms.push(match (known, features) {
                (Some(arm), _) => arm.clone(),
                (None, None) => Arm::new(id_of(&id)?),
                (None, Some(given)) => Arm::new(id_of(&id)?).with_features(self.features(&given)?),
            });
        }
        let is_last = arms.is_empty() && count == last.len();
        let offer = offer
            .filter(|_| is_last)
            .unwrap_or_else(|| Request::new(arms));
        Some(self.offer.insert(offer).clone())
    }
}

/// A string, or the digits of an integer.
pub fn id_of(given: &Bound<'_, PyAny>) -> Option<Arc<str>> {
    if given.is_exact_instance_of::<PyInt>() {
        return Some(given.extract::<i64>().ok()?.to_string().into());
    }
    as_str(given).map(Arc::from)
}

fn is_arm(arm: &Arm, id: &Bound<'_, PyAny>, features: Option<&Bound<'_, PyAny>>) -> bool {
    let is_named = match as_str(id) {
        Some(id) => id == arm.id(),
        None => id_of(id).is_some_and(|id| *id == *arm.id()),
    };
    let known = arm.features().iter();
    let Some(given) = features.filter(|given| !given.is_none()) else {
        return is_named && known.len() == 0;
    };
    is_named
        && given.cast_exact::<PyDict>().is_ok_and(|given| {
            let is_same =
                |(known, (name, value)): ((&str, &Value), (Bound<'_, _>, Bound<'_, _>))| {
                    as_str(&name) == Some(known.0) && is_value(known.1, &value)
                };
            given.len() == known.len() && (known.len() == 0 || known.zip(given).all(is_same))
        })
}

fn is_value(known: &Value, given: &Bound<'_, PyAny>) -> bool {
    let is_number =
        |known: f64, given: &_| as_number(given).map(f64::to_bits) == Some(known.to_bits());
    match (known, given.cast_exact::<PyList>()) {
        (Value::Number(number), _) => is_number(*number, given),
        (Value::Category(text), _) => as_str(given) == Some(text),
        (Value::Boolean(flag), _) => given.is(&*PyBool::new(given.py(), *flag)),
        (Value::Absent, _) => given.is_none(),
        (Value::List(texts), Ok(list)) => {
            texts.len() == list.len()
                && (texts.iter().zip(list)).all(|(text, item)| as_str(&item) == Some(text))
        }
        (Value::Vector(numbers), Ok(list)) => {
            numbers.len() == list.len()
                && (numbers.iter().zip(list)).all(|(number, item)| is_number(*number, &item))
        }
        (Value::Vector(numbers), Err(_)) => as_vector(given).is_some_and(|given| given == *numbers),
        _ => false,
    }
}
