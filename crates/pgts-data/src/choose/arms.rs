//! The arms of a campaign, for a caller that has only their ids or a table of them.

use pgts::{Arm, Bandit, Catalog, Request};

use crate::logs::{self, ArmFeatures};
use crate::table::Input;
use crate::{Error, Hint, Place, Result, hinted};

/// The arms of these ids, with their features from `table` or else as the model last saw them,
/// and then with their prices too.
///
/// With no ids they are all of the table's or, with no table either, all that the model has learnt.
/// `column` names the table's column of ids, which is otherwise found as for a log.
pub fn offered_arms(
    model: &Bandit,
    ids: &[String],
    table: Option<Input>,
    column: Option<&str>,
) -> Result<Vec<Arm>> {
    let named = |id: &String| Arm::new(id.as_str());
    let mut arms: Vec<_> = ids.iter().map(named).collect();
    if let Some(input) = table {
        let mut options = logs::Options::default();
        options.follow(model);
        options.arm = column.map(Into::into);
        let table = ArmFeatures::read(&input, &options, || Ok(ids.to_vec()))?;
        arms = match ids {
            [] => table.arms(),
            _ => table
                .join(&arms)
                .map_err(|cause| input.error(Place::File, cause))?
                .to_vec(),
        };
    } else if ids.is_empty() {
        arms = model.known_arms();
        arms.sort_by(|a, b| a.id().cmp(b.id()));
    } else {
        let known = Catalog::new(model.known_arms())?;
        for arm in &mut arms {
            *arm = known.get(arm.id()).unwrap_or(arm).clone();
        }
    }
    if arms.is_empty() {
        return Err(Error::Options(hinted!(
            "there are no arms to choose from; name them in {}",
            Hint::option("arms")
        )));
    }
    Request::new(arms.as_slice()).check()?;
    Ok(arms)
}
