//! A JSON list of objects, written as its differences from another: each item is an object, or the
//! start and the end of a run of the other's.

use foldhash::HashMap;
use pgts_wire::catalog::{Piece, assembled, pieces};
use serde_json::value::RawValue;

use crate::database::to_json;
use crate::error::{Error, Result};

fn items(list: &str) -> Result<Vec<&RawValue>> {
    serde_json::from_str(list).map_err(Error::damaged)
}

pub fn between(base: &str, list: &str) -> Result<String> {
    let places: HashMap<_, _> = items(base)?
        .into_iter()
        .map(RawValue::get)
        .zip(0..)
        .collect();
    Ok(to_json(&pieces(items(list)?, |item| {
        places.get(item.get()).copied()
    })))
}

pub fn applied(base: &str, delta: &str) -> Result<String> {
    let pieces = items(delta)?.into_iter().map(|item| Piece::read(item, Ok));
    let pieces = pieces
        .collect::<Result<Vec<_>, _>>()
        .map_err(Error::damaged)?;
    let list = assembled(&items(base)?, pieces);
    Ok(to_json(
        &list.ok_or_else(|| Error::damaged("a catalog is cut short"))?,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_list_comes_back_and_what_it_shares_is_not_repeated() {
        let list = |ids: &[i32]| {
            to_json(&Vec::from_iter(
                ids.iter().map(|id| serde_json::json!({"id": id})),
            ))
        };
        let base = list(&[0, 1, 2, 3, 4]);
        for ids in [&[][..], &[4, 3, 2], &[9, 0, 1, 3, 4, 8], &[7]] {
            let delta = between(&base, &list(ids)).unwrap();
            assert_eq!(applied(&base, &delta).unwrap(), list(ids));
        }
        let delta = between(&base, &list(&[0, 1, 9, 3, 4])).unwrap();
        assert_eq!(delta, r#"[[0,2],{"id":9},[3,5]]"#);
        assert!(applied(&list(&[0]), &delta).is_err());
    }
}
