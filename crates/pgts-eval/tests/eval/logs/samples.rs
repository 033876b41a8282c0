//! A small good log in each format.

pub const R6A: &str = "\
1241160900 109513 0 |user 2:0.25 3:0.75 1:1.000000 |109498 2:0.3 3:0.7 1:1.000000 |109513 2:0.5 3:0.5 1:1.000000
1241160900 109528 1 |user 2:0.5 3:0.5 1:1.000000 |109528 7:1.000000 |109513 2:0.5 3:0.5 1:1.000000
";
pub const R6B: &str =
    "1317513291 id-560620 1 |user 1 9 11 |id-552077 |id-560620 |id-555224 |id-555528\n";
pub const VW: &str = "\
shared |User device=ios age:0.3
|Action id=a
0:-1:0.8 |Action id=b price:2.5

'first | x x y:1 |N:2 z :4
0:0:0.5 | y
| y

| unlabelled";
pub const DSJSON: &str = r#"{"_label_cost":-0.0,"_label_probability":0.2,"_label_Action":2,"_labelIndex":1,"Timestamp":"2021-02-04T16:31:29.2500000Z","a":[2,1],"p":[0.2,0.8],"c":{"u":[{"tag":"x","n":1},{"tag":"y","n":2}],"v":[0.5],"on":true,"off":false,"_no":1,"_multi":[{"_tag":"A","j":{"k":{"deep":"z"}}},{"i":{"id":"B"}}]}}
{"_skipLearn":true}
{"RewardValue":1,"EventId":"late"}
"#;
pub const JSONL: &str = r#"{"time":"2024-01-31T18:30:00+01:00","context":{"age":31,"os":"ios","gone":null},"arms":["a",{"id":"b","features":{"new":true}}],"arm":"b","probabilities":{"a":0.75,"b":0.25},"reward":true}
{"arms":["a","b"],"ranking":[{"arm":"b","propensity":0.5},{"arm":"a"}],"arm":"a","reward":3,"trials":10,"weight":2}
"#;
pub const TABLE: &str = "\
when,item,click,p,os,age,offer
2024-01-31 18:30:00,b,1,0.25,ios,31.5,a|b
2024-01-31 18:31:00,a,0,0.75,web,,a|b|c
";
pub const COLUMNS: &str =
    "time=when arm=item reward=click propensity=p context=os,age candidates=offer";
