//! The messages that store the scorebook, and what it must satisfy when it is read.

use prost::Message;

use crate::error::{Result, ensure};
use crate::model::Ordered;
use crate::scorebook::{Account, Cell, Cluster, Duel, Scorebook, Series, Source, Units, Weighted};
use pgts_decide::format::validation::are_sums;
use pgts_decide::stored::form::{Keyed, Two};
use pgts_decide::stored::{Stored, are_weights, invalid, stored, stored_as};

pub(super) mod form {
    use pgts_decide::stored::form::{Keyed, RewardSums, Two};
    use pgts_decide::stored::messages;

    messages! {
        Scorebook {
            1 accounts: Vec<Keyed<Account>> [message, repeated],
            2 observations: u64 [uint64],
            3 trials: f64 [double],
        }
        Account {
            1 randomised: f64 [double],
            2 counted: f64 [double],
            3 modelled: f64 [double],
            4 first: f64 [double],
            5 level: Weighted [message, required],
            6 rarity: f64 [double],
            7 duels: Vec<Keyed<Duel>> [message, repeated],
            8 is_crowded: bool [bool],
            9 series: Vec<Series> [message, repeated],
            10 units: Units [message, required],
            /// Each stratum's trials and total.
            11 offers: Vec<Keyed<Two>> [message, repeated],
        }
        Weighted {
            1 once: RewardSums [message, required],
            2 twice: RewardSums [message, required],
        }
        Duel {
            1 sums: Weighted [message, required],
            2 crossed: RewardSums [message, required],
            3 missed: RewardSums [message, required],
        }
        Series {
            /// 0 for counts, 1 for propensities, and 2 for contexts.
            1 source: u32 [uint32],
            2 is_timed: bool [bool],
            3 shift: u32 [uint32],
            4 cells: Vec<Cell> [message, repeated],
            5 rows: f64 [double],
            6 trials: f64 [double],
            7 runs: f64 [double],
            8 latest: u64 [uint64],
            9 has_units: bool [bool],
        }
        Cell {
            1 at: i64 [sint64],
            2 trials: f64 [double],
            3 sums: Weighted [message, required],
        }
        Units {
            1 all: Weighted [message, required],
            /// Each group's trials and total.
            2 groups: Vec<Two> [message, repeated],
        }
    }
}

const SOURCES: [Source; 3] = [Source::Counts, Source::Propensities, Source::Contexts];

stored! {
    Scorebook as form::Scorebook { accounts, observations, trials; ..Scorebook::default() }
    Account as form::Account {
        randomised, counted, modelled, first, level, rarity, duels, is_crowded, series, units, offers;
        ..Account::default()
    }
    Weighted as form::Weighted { once, twice }
    Duel as form::Duel { sums, crossed, missed }
    Series as form::Series { source, is_timed, shift, cells, rows, trials, runs, latest, has_units }
    Units as form::Units { all, groups }
}

stored_as! {
    Source as u32:
        |&source| source as u32,
        |number| SOURCES.get(number as usize).copied().ok_or_else(|| invalid("a series is of no known kind"));
    Cell as form::Cell:
        |cell| form::Cell { at: cell.at, trials: cell.trials, sums: cell.sums.store() },
        |cell| Ok(Cell { at: cell.at, trials: cell.trials, sums: Stored::restore(cell.sums)? });
    Cluster as Two:
        |group| Two { first: group.trials, second: group.total },
        |two| Ok(Cluster { trials: two.first, total: two.second });
}

fn is_weighted(sums: &Weighted) -> bool {
    are_sums(&sums.once) && are_sums(&sums.twice)
}

fn is_series(series: &Series) -> bool {
    let is_cell = |cell: &Cell| {
        let fits = cell.at.unsigned_abs() <= 1 << (63 - series.shift);
        fits && are_weights([cell.trials]) && is_weighted(&cell.sums)
    };
    series.shift < 63
        && series.latest < 1 << 62
        && are_weights([series.rows, series.trials, series.runs])
        && series.cells.is_sorted_by(|a, b| a.at < b.at)
        && series.cells.iter().all(is_cell)
}

fn is_account(of: &Account) -> bool {
    let is_duel =
        |of: &Duel| is_weighted(&of.sums) && are_sums(&of.crossed) && are_sums(&of.missed);
    are_weights([of.randomised, of.counted, of.modelled, of.first, of.rarity])
        && is_weighted(&of.level)
        && is_weighted(&of.units.all)
        && (of.units.groups.iter().chain(of.offers.values()))
            .all(|group| are_weights([group.trials, group.total]))
        && of.duels.values().all(is_duel)
        && of.series.iter().all(is_series)
}

pub(super) fn is_scorebook(scorebook: &Scorebook) -> bool {
    scorebook.observations < 1 << 62
        && are_weights([scorebook.trials])
        && scorebook.accounts.values().all(is_account)
}

/// Some accounts, each under a key.
pub(crate) fn accounts_to_bytes<'a>(accounts: impl Iterator<Item = (u64, &'a Account)>) -> Vec<u8> {
    let keyed = |(key, account): (u64, &Account)| Keyed {
        key,
        value: account.store(),
    };
    let form = form::Scorebook {
        accounts: accounts.map(keyed).collect(),
        ..Default::default()
    };
    form.encode_to_vec()
}

pub(crate) fn accounts_from_bytes(bytes: &[u8]) -> Result<Ordered<Account>> {
    let book = Scorebook::restore(form::Scorebook::decode(bytes).map_err(invalid)?)?;
    ensure!(is_scorebook(&book), Invalid, "an arm's sums are not valid");
    Ok(book.accounts)
}
