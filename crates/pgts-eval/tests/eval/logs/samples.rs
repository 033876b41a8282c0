//! A small good log in each format.

pub use crate::common::{DSJSON, JSONL, R6A, R6B, VW};

pub const TABLE: &str = "\
when,item,click,p,os,age,offer
2024-01-31 18:30:00,b,1,0.25,ios,31.5,a|b
2024-01-31 18:31:00,a,0,0.75,web,,a|b|c
";
pub const COLUMNS: &str =
    "time=when arm=item reward=click propensity=p context=os,age candidates=offer";
