//! Every tuned number, with its derivation or what it trades.
//!
//! "Information" is Fisher information about a score in log odds: p (1 - p) for one event.

super::tuning! {
    /// Which features a request is expected to have.
    features: Features {
        /// A feature is reported as missing if this share of the events had it. Less reports
        /// optional features too.
        usual_share: f64 = 0.9,
        /// Nothing is reported before this many trials, or each feature of a new bandit would be
        /// unknown.
        settled_trials: f64 = 20.0,
    }

    /// When a full refresh comes, and how much it does. Staleness is the share of the data that the
    /// pool does not reflect.
    schedule: Schedule {
        /// From this staleness on, a refresh comes once the new events have paid for it. Refreshes
        /// read about 1 / this rows for each event, and the mean drifts by about its root in
        /// standard deviations.
        worthwhile: f64 = 0.14,
        /// From this staleness on it comes whatever it costs, which bounds that drift.
        overdue: f64 = 0.2,
        /// Past this staleness the chains start again from the mode. That costs several steps, but
        /// one step could not follow so far.
        too_far: f64 = 0.3,
        /// Each new event pays for a refresh to read this many nonzero entries. More refreshes wide
        /// models sooner, at more time for each event.
        entries_per_event: f64 = 250.0,
        /// After a restart, the chains and the scales take up to this many turns. At the longest
        /// step of the scales, 12 turns move one 36-fold.
        most_rounds: usize = 12,
        /// With no more events than this they take only one turn, since the evidence says little
        /// and every early refresh is a restart.
        few_events: f64 = 20.0,
        /// The shared coefficients take a Hamiltonian step at one refresh in so many, and otherwise
        /// only shift. That step is the dearest, and their spread changes slowly.
        shared_every: u64 = 2,
        /// New terms are looked for at one refresh in so many. Fewer searches save time, and find a
        /// term later.
        search_every: u64 = 3,
        /// A search that finds a term samples again and looks once more, since one term can hide
        /// another. It looks up to this often.
        searches: usize = 3,
        /// After a restart it looks up to this often.
        most_searches: usize = 4,
        /// Rows with less information than this are not searched. Spread over a grid, it could show
        /// only huge effects.
        search_information: f64 = 30.0,
        /// Under a half-life, unused columns are freed at one refresh in so many. It trades a pass
        /// over the rows against memory.
        prune_every: u64 = 8,
        /// Rows are merged before a refresh if there is a value with no column for every so many of
        /// them. Merging costs a pass, and pays only if many rows differ by ids alone.
        merging_rows: usize = 4,
        /// An observation of many trials pays as at most this many events, so that one call cannot
        /// buy many refreshes.
        most_credit: f64 = 32.0,
        /// Besides its entries, a row costs a refresh about as much as this many more.
        row_cost: usize = 5,
        /// The turns end once no scale moves by this many standard errors. Less spends turns on
        /// Monte Carlo noise.
        at_rest: f64 = 0.3,
        /// Decay is applied at each full refresh, and sooner if its factor falls below this. It
        /// trades a pass over the rows against the range of their weights.
        most_decay: f64 = 0.5,
        /// Above this many rows, a refresh gains more from other threads than waking them costs.
        parallel_rows: usize = 3000,
        /// In that count an arm is this many rows, for its own factorisation.
        rows_per_arm: usize = 8,
        /// After each failed refresh the wait for the next try doubles, up to this many
        /// observations. It trades wasted tries against the delay in recovering.
        longest_wait: u64 = 4096,
        /// When arms must make room, one in this many is retired. Retiring fewer at once would take
        /// more full refreshes.
        retired_one_in: usize = 10,
    }

    /// What happens to one arm between full refreshes.
    arms: Arms {
        /// An arm is redrawn alone once its new events add this share to the precision of its
        /// level. Its draws are then too wide by up to the root of 1 + this. Less costs more
        /// redraws.
        redraw_information: f64 = 0.4,
        /// Surprising rewards count as information too: this factor times their squared residual,
        /// whose mean is the information. Below 1, chance alone seldom brings a redraw forward.
        surprise: f64 = 0.5,
        /// An arm is also redrawn once its trials have grown by this share. This keeps up with rare
        /// rewards, where information comes slowly.
        redraw_growth: f64 = 0.5,
        /// That growth must also bring this much information, so that a new arm is not redrawn at
        /// each event.
        growth_information: f64 = 0.15,
        /// There a trial has at least this much information, so that a new arm waits for only a few
        /// trials however rare rewards are.
        least_variance: f64 = 0.05,
        /// With over this many arms for each draw, most arms win no draw, and young ones take
        /// turns.
        crowd: usize = 4,
        /// In such a crowd, an arm with no reward is young up to this many rows. More keeps
        /// redrawing arms that have had their chance.
        young_rows: usize = 4,
        /// A young arm is redrawn after this many events. Its failures alone would take long to
        /// pass its draw to another arm.
        turn: f64 = 2.0,
        /// An arm's draws shift once new events have this share of the posterior's precision. Less
        /// follows the data more closely, and publishes more often.
        shift_information: f32 = 0.2,
        /// No coefficient moves further in one shift. Over 4 in log odds the curvature can change
        /// 50-fold, so it is no guide.
        longest_shift: f32 = 4.0,
        /// A redrawn arm starts again from its mode if over this share of its events is new. It is
        /// `schedule.too_far` for one arm.
        restart_share: f64 = 0.6,
        /// It must have this many new events beyond that share, since a few leave its posterior
        /// near the prior.
        restart_events: f64 = 8.0,
        /// If over this share of the arms is due at once, a full refresh replaces their redraws. It
        /// costs little more, and moves the shared coefficients too.
        most_redrawn: f64 = 0.5,
        /// Of one batch only so many events are tracked, which bounds the time of a call. The next
        /// refresh reads them all.
        tracked_events: usize = 1024,
    }

    /// Replacing rows by summaries, which trades exactness against time and memory.
    folding: Folding {
        /// Folding goes down to this share of the budget of rows, so that it need not run at every
        /// refresh.
        kept_share: f64 = 0.8,
        /// A row with more entries than this counts as several toward `max_rows`. Fewer shortens
        /// the refreshes of a wide model, and folds it sooner.
        usual_width: f64 = 64.0,
        /// However wide they are, this many rows may stay, so that new terms can be found.
        least_wide_rows: f64 = 4000.0,
        /// Under a half-life, rows are capped at this many for each event of remaining weight, or
        /// decayed rows would dominate the cost of a refresh.
        rows_per_event: f64 = 1.5,
        /// That cap is at least this, since so few rows cost less than the fixed part of a refresh.
        least_rows: f64 = 256.0,
        /// A context or a category with more events than this is a sum over visitors, and outlives
        /// a server's retention. Fewer keep more rows exact, and more leave less of any one visitor.
        crowd: f64 = 20.0,
        /// The most columns whose correlations a summary keeps. Its size and its cost grow with the
        /// square.
        widest: usize = 320,
        /// About the most numbers in all arms' summaries together, at 8 bytes each.
        dense_cells: f64 = 5e5,
        /// An indicator with less information than this gets an anchor row. The skew of its
        /// likelihood is about one over the root of its information.
        skewed: f64 = 30.0,
        /// An anchor takes this share of its rows' curvature. The rest keeps the normal factor
        /// clear of rounding.
        anchored: f64 = 0.9,
        /// An anchor has at most this many times its rows' trials. Where its own curvature is tiny,
        /// matching theirs would take any number.
        anchor_trials: f64 = 10.0,
        /// In a pass over partitions, k times the diagonal bounds the curvature of k tail
        /// coefficients in a row. This much more allows for the head. More takes shorter and safer
        /// steps.
        pass_damping: f64 = 1.5,
    }

    /// Learning the size of a reward. Cutting a wild amount steadies the mean, but biases it if the
    /// amount was real.
    sizes: Sizes {
        /// For learning, an amount is cut to this many times the usual one. An exponential amount
        /// passes 20 times its mean twice in a billion.
        cap: f64 = 20.0,
        /// From this many sales on the cap grows with their root, so the bias fades while one
        /// amount's pull on the mean still falls.
        cap_grows_from: f64 = 2000.0,
        /// The latest amounts that give the median, and show which sizes recur. More sees rarer
        /// sizes recur, and follows a change later.
        remembered: usize = 255,
        /// A size that this many of the remembered amounts have reached is not wild. Fewer would
        /// believe a repeated mistake.
        recurring: usize = 3,
        /// Nor is an amount up to this many times that size, since such amounts vary too.
        recurring_margin: f64 = 2.0,
        /// Until this many sales, earlier ones are cut again as the median settles, which restarts
        /// the chains. After that the median is found once in so many.
        early_sales: u64 = 16,
        /// If the first amount and the usual one differ by this factor, the unit is chosen again.
        /// The likelihood is a gamma's only while the unit is tiny beside the amounts.
        wild_unit: f64 = 30.0,
        /// An arm's own mean sets its cap, and measures the dispersion, from this many sales on.
        /// With fewer, one amount would judge the next.
        known_mean: f64 = 3.0,
        /// The dispersion starts at an exponential's, 1. That guess counts as this many sales.
        guessed_sales: f64 = 5.0,
        /// The least that a sale counts, which is one over the dispersion. Less lets a few wild
        /// amounts stop all learning.
        least_shape: f64 = 0.1,
        /// The most that it counts. More would be certain of a fixed price, and slow to notice a
        /// new one.
        most_shape: f64 = 20.0,
        /// The largest amounts past the cap that are kept, to be learnt in full if their size recurs.
        big_kept: usize = 32,
        /// They are kept for this many sales, so a size recurs if it is about 1 sale in 15,000.
        big_memory: u64 = 50_000,
        /// An arm with too few sales to show its size keeps its floor until a usual arm would have
        /// had this many. So an offer that sells a hundredth as often, and as much dearer, is found.
        dearest: f64 = 100.0,
    }

    /// Pricing and pacing under limits.
    limits: Limits {
        /// The recent requests that prices are set on. Their mean cost is then known to about 7%,
        /// and the rest is made up from what was really spent.
        cases: usize = 256,
        /// Fewer are kept if they would have more arms than this in all.
        case_arms: usize = 16_384,
        /// One request in so many joins them. More follows a new offer later, and varies less.
        case_one_in: f64 = 4.0,
        /// The open decisions on which the spending that is still to come is estimated.
        open_cases: usize = 512,
        /// Prices are set again once the decisions have grown by one part in so many.
        repriced_one_in: f64 = 16.0,
        /// But after at least this many decisions, since it costs as much as some thousand do.
        least_patience: f64 = 8.0,
        /// And after at most this many.
        most_patience: f64 = 2048.0,
        /// What a mean is over by is repaid in one part in so many of the decisions so far. Sooner
        /// keeps the limit more closely, and lets chance move the price, which wastes the budget.
        repaid_one_in: f64 = 16.0,
        /// But over at least this many decisions.
        least_horizon: f64 = 200.0,
        /// And at most this many.
        most_horizon: f64 = 20_000.0,
        /// In any case over this many times the lag between a decision and the next price. At 1 a
        /// debt would be repaid again before its first repayment had been counted.
        lags_to_repay: f64 = 3.0,
        /// The most decisions' worth of an unspent mean that may be spent later. Less than the noise
        /// in spending would forfeit budget by chance.
        most_saved: f64 = 5000.0,
        /// Traffic is taken to be the last period's, with the weight of this share of that period.
        /// Less follows growth sooner, and takes a quiet hour for a fall.
        steady_share: f64 = 0.02,
        /// A price is close enough once it spends within this share of what is allowed.
        tolerance: f64 = 0.005,
        /// A limit counts as missed if the least spending would pass it by this share.
        slack: f64 = 0.02,
        /// With several limits, how often each price is found in turn.
        passes: usize = 3,
        /// An amount of the goal that has never come is taken to be this many times what it is set
        /// against. Less would give up on a rare sale before its first.
        hoped_size: f64 = 100.0,
    }

    /// Whether `train` must weigh a log's events.
    audit: Audit {
        /// Propensities are used once their test is this many standard deviations past its mean.
        /// Chance alone passes it in under 1% of logs.
        evidence: f64 = 4.0,
        /// No event counts for more than this many that were chosen uniformly, or one would be all of
        /// an arm.
        most_rarity: f64 = 1e3,
        /// Repeat visits are allowed for once they raise a variance by this factor. Below it, a 95%
        /// interval still covers 92%.
        least_effect: f64 = 1.25,
    }

    /// Guards against wrong times. More witnesses resist more of them, and follow a real pause
    /// later.
    clock: Clock {
        /// So many far-off events in a row, at two times or more, move the learner's clock.
        witnesses: usize = 3,
        /// So many do even if they all have one time, as one wrong batch may.
        witnesses_alike: usize = 8,
        /// A clock that this many events have agreed with is never set back. Older events are then
        /// a backfill.
        settled_events: usize = 100,
        /// Until then, this many earlier events for each that agreed set it back.
        outvoting: usize = 2,
        /// An event is far off beyond this many half-lives. A nearer wrong time can discard at most
        /// 7/8 of the weight.
        far_half_lives: f64 = 3.0,
        /// It is also far off beyond this share of `retire_after`, so that one wrong time retires
        /// no arm that is in use.
        far_retirement: f64 = 0.5,
        /// With neither setting it is far off beyond this many seconds: a day, which covers any
        /// time zone.
        far_seconds: f64 = 86_400.0,
        /// One event may move the clock of the reward windows by this share of a window, and so
        /// close windows that much too soon.
        window_step: f64 = 1.0 / 64.0,
        /// A longer move needs this many events in a row that agree on it.
        window_witnesses: u32 = 4,
        /// So many decisions in a row that are already past their windows set that clock back.
        window_objections: u32 = 16,
    }

    /// Comparing arms.
    verdicts: Verdicts {
        /// The relative difference that is found soonest. Any other is found a little later, and
        /// the rate of false winners is the same.
        likely_difference: f64 = 0.5,
        /// A test cannot stop with fewer rewards than this, since the leader's small loss may be
        /// one lucky click or one huge order.
        fewest_rewards: f64 = 10.0,
        /// With amounts, no test ends while an arm has fewer sales than this, since their size is
        /// unknown.
        telling_sales: f64 = 2.5,
        /// It may once the arm's trials would have given this many at the best rate. One that sells
        /// 20 times more rarely would have had five.
        missed_sales: f64 = 100.0,
        /// A variance from the pool is taken this many standard errors high. Each refresh estimates
        /// it anew, and a reader would stop at a low estimate.
        variance_errors: f64 = 2.0,
        /// Correlations between arms are kept along this many directions, and the rest counts as
        /// each arm's own noise. A pool of 64 draws has no more.
        directions: usize = 64,
        /// An explanation scores about this many features in all. More takes longer, and steadies
        /// the contributions of wide requests.
        explanation_work: usize = 2_000_000,
        /// Until amounts show otherwise, their mean square is this many times their squared mean.
        /// An exponential has 2, and a log-normal with sigma 1.2 has 4.
        usual_spread: f64 = 4.0,
        /// That guess counts as so many amounts. More protects early verdicts on skewed amounts,
        /// and delays those on steady ones.
        guessed_amounts: f64 = 10.0,
        /// To name a winner, the variance of n amounts is raised by this over the root of n. An arm
        /// that looks poor for want of its rare large amounts also looks too steady.
        unseen_spread: f64 = 15.0,
        /// Counts are compared within blocks of at least this many trials. A block loses about one
        /// over this of its information, and a longer one follows a tide less closely.
        block_trials: f64 = 64.0,
        /// An arm's counts are kept in at least this many cells of time, however few they are.
        fewest_cells: usize = 16,
        /// Counts that are fed arm by arm within this many seconds are of one moment.
        moment_seconds: f64 = 600.0,
        /// With fewer degrees of freedom between visitors than this, each counts as one trial.
        fewest_groups: f64 = 8.0,
        /// Graded rewards are given this much squared error beyond what they have shown: that of one
        /// reward which is half the range away.
        unseen_grade: f64 = 0.25,
        /// With a context, an arm's weights follow the mean of one over its probability in about
        /// this many decisions. It trades noise in the weights against lag, and biases nothing.
        rarity_memory: f64 = 64.0,
        /// In that mean a probability counts as at least one over this.
        most_rarity: f64 = 1000.0,
        /// A test gives no verdict if a larger share of its visitors could not get some arm. A
        /// smaller share is taken off the lead.
        most_missed: f64 = 0.1,
    }

    /// Decisions that wait for their rewards.
    waiting: Waiting {
        /// A wait for rewards that is up to this many times the longest recent one is put down to
        /// how they are reported. At 2 a nightly job may fail once.
        longest_silence: f64 = 2.0,
        /// That longest wait is remembered for this many times its length, so a weekend's lasts a week.
        silences_kept: f64 = 8.0,
        /// Thinning leaves at least this many rows with no reward for each row with one. That adds
        /// at most one over this to the variance of a slope.
        silent_per_rewarded: usize = 4,
        /// It also leaves this many for each arm, so that a new arm's rows are all kept.
        silent_per_arm: f64 = 200.0,
        /// Under a half-life in time, rows are merged only within this share of one. At an eighth
        /// their weights differ by under a tenth.
        merged_share: f64 = 0.125,
        /// The learner is told of the open windows at least this often in each window. More keeps
        /// their weights nearer their ages, and costs a pass over them each time.
        tellings: f64 = 16.0,
        /// It is also told once new events have paid for that pass. One event pays for this many
        /// waiting decisions.
        decisions_per_event: usize = 100,
        /// Or it pays for this many of the rows that they make, which cost far more.
        rows_per_event: usize = 5,
        /// Whatever the cost, it is told once there is a new event for every so many waiting
        /// decisions.
        overdue_one_in: usize = 10,
        /// Past their limit of memory, the oldest close early down to this share of it, so that it
        /// need not happen at each event.
        kept_share: f64 = 0.9,
        /// Past this many rewards, the earlier ones count half in the curve of delays. Fewer follow
        /// a change sooner. A share's error is about one over the root of this.
        curve_memory: f64 = 40_000.0,
        /// Fewer rewards than this say nothing of what the window misses.
        fewest_rewards: f64 = 10.0,
        /// Past the window, the ratio of one doubling's rewards to the last one's falls by a
        /// measured factor at each doubling. It is at least this, so that noise cannot hide a long
        /// tail.
        least_bend: f64 = 0.3,
        /// It is at most this, so that the tail has a finite sum.
        most_bend: f64 = 0.9,
        /// The first such ratio is at most this, which is that of delays spread evenly.
        most_ratio: f64 = 2.0,
    }

    /// Which coefficients exist. Each costs time and memory, and one that is left out learns
    /// nothing.
    admission: Admission {
        /// Such a value also waits for this much information, so it waits longer where rewards are
        /// rare.
        value_information: f64 = 0.1,
        /// In a list of more items than this on average, it waits longer in proportion. So the
        /// coefficients that one event brings are bounded.
        long_list: f64 = 16.0,
        /// The weight of a value that has a column counts this many times, so that it does not come
        /// and go.
        live_bonus: f64 = 1.25,
        /// A value or a feature leaves once it has decayed below this weight: ten half-lives after
        /// a single event.
        faded_weight: f64 = 1e-3,
        /// It must also be below this share of all weight, so that a long pause does not empty the
        /// model.
        faded_share: f64 = 1e-6,
        /// An odd type of a feature becomes the usual one at this many times its weight. Each
        /// change starts the feature afresh, so two types must not take turns.
        majority: f64 = 1.25,
        /// An arm gets its own coefficient once its rows would add this share to the prior's
        /// precision. Until then the coefficient would have moved by about the root of this, in
        /// prior standard deviations.
        own_gain: f64 = 0.009,
        /// The gain of a coefficient that exists counts this many times, so that it does not come
        /// and go.
        own_bonus: f64 = 2.0,
        /// There the prior's variance counts as at least this, or a scale near 0 could never get
        /// evidence.
        own_variance: f64 = 0.02,
        /// A product of an arm's column and a context's gets a coefficient once its events are
        /// likely to have this much information.
        product_information: f64 = 0.5,
        /// The most columns of the context that have products. The shared coefficients grow with
        /// this times the next.
        context_factors: usize = 128,
        /// The same for the arms' features.
        arm_factors: usize = 256,
        /// On each side, an average row has at most this many such columns. A row's cost grows with
        /// its square.
        factor_entries: f64 = 16.0,
        /// The weight of a column that has products counts this many times, so that near rivals do
        /// not take turns.
        product_bonus: f64 = 1.5,
        /// Over `max_coefficients`, the rules tighten by at least this factor in one try. More
        /// takes fewer tries, and overshoots further.
        tightening: f64 = 1.5,
        /// They relax while the model has less than this share of its budget. Nearer 1 they would
        /// tighten again at once.
        roomy: f64 = 0.7,
        /// The factor by which they relax at one refresh. Times `roomy` it is below 1, so relaxing
        /// alone should not overfill the model.
        relaxing: f64 = 1.25,
        /// A value of a wide category, or a number that few events give, waits for this many events
        /// before it gets a column, so that ids cost nothing.
        least_events: f64 = 3.0,
        /// Two categories with different names match once they have had this many values in common.
        /// Two would be any pair of flags.
        common_values: usize = 3,
        /// They need one more for each other pair that has as many, up to this. A scale of answers
        /// seldom has more than seven.
        most_common_values: usize = 8,
        /// A term may have one column for every so many of `max_coefficients`, since arms have their
        /// own coefficients for each.
        term_share: usize = 8,
        /// A category with no more values than this is narrow: each value has a column from its
        /// first event on. Beyond it, a value or a number is rare below a frequency of one over
        /// this.
        narrow: u32 = 64,
    }

    /// Where each family's scale starts, in log odds. Scales start small, since data that have
    /// large effects show them fast, while exploring effects that are not there costs rewards.
    priors: Priors {
        /// An arm's own level: one standard deviation is a factor of 1.8 in the odds.
        own_constant: f64 = 0.6,
        /// An arm's own effect of a category's value, or of a pair's cell: half of that.
        own_category: f64 = 0.3,
        /// Its own effect of one standard deviation of a number. It is less again, since values
        /// reach several.
        own_slope: f64 = 0.2,
        /// Its own curve. The columns have a mean square of about 0.02, so a bend starts weaker
        /// than a slope.
        own_curve: f64 = 0.4,
        /// Its own effects of a vector. All the components together have a mean square of 1.
        own_vector: f64 = 1.0,
        /// The shared effect of anything in the context but a slope. It starts below the arms' own:
        /// while one arm has most of the events the two look alike, and what is credited to all
        /// arms gives no reason to try another.
        shared_category: f64 = 0.2,
        /// The same for a slope.
        shared_slope: f64 = 0.15,
        /// The effect of a feature of the arms, other than a slope. More lets features explain
        /// arms' levels sooner, and explores new arms more.
        feature_category: f64 = 0.4,
        /// The same for a slope.
        feature_slope: f64 = 0.25,
        /// The product of an arm's feature with the context's. A row has many, and their variances
        /// add up.
        product: f64 = 0.15,
        /// The effect of a full match. It stays fixed, since one coefficient is too few to learn a
        /// scale from.
        match_sd: f64 = 1.5,
        /// The prior mean of that effect, which about doubles the odds. It guides the first
        /// choices, and data soon overrule it.
        match_mean: f64 = 0.7,
        /// The level of an epoch. Less gives a new arm more of the credit for a rise that came with
        /// it, and more goes on trying the old arms for longer.
        epoch: f64 = 0.5,
    }

    /// Learning the scales.
    scales: Scales {
        /// No scale falls below this. At 0 nothing would be explored, so no evidence could come.
        smallest: f64 = 0.01,
        /// That of arms' levels stays above this. It keeps exploring equal arms, so that a good one
        /// is noticed after many.
        smallest_of_arms: f64 = 0.1,
        /// Arms' own effects of a category or a slope have a prior variance of at least this, over
        /// the number of terms. At 0 a majority's data rule out a minority's taste untried, and it
        /// starves in a tenth of runs or more. More costs rewards where no feature matters.
        least_variety: f64 = 0.25,
        /// More arms than this share that variance, so that trying their tastes costs no more in
        /// all. Among 60 arms, the whole of it would double the regret.
        varied_arms: f64 = 4.0,
        /// A layout's options get that variance for a category that has a value this rare, and less
        /// as its rarest is commoner. Larger groups get tries enough to show their tastes.
        minority: f64 = 0.1,
        /// No scale rises above this. Separable data would raise one without end, and rates are 0
        /// or 1 long before.
        largest: f64 = 20.0,
        /// The standard deviation of a log scale around its family's. Less makes features borrow
        /// more from each other, and a strong one slower to stand out.
        spread: f64 = 1.0,
        /// That of a family's log scale around where it starts: a factor of 2.
        family_spread: f64 = 0.7,
        /// That of the offset that the arms' own families share. More lets one kind of feature
        /// speak for the others.
        offset_spread: f64 = 1.0,
        /// The share of the evidence that is added to a step's curvature, since the evidence is far
        /// from normal in a log scale. More is steadier and slower.
        damping: f64 = 0.3,
        /// The longest step in a log scale. The chains take only one step under the new prior, so
        /// it must not move far.
        longest_step: f64 = 0.3,
        /// In judging whether the scales are at rest, a log scale has at most this precision. A
        /// move of a few percent changes no decision, however sure it is.
        most_precision: f64 = 25.0,
        /// How far the data have determined a coefficient is from 0 to 1, but its estimate from the
        /// chains is noisy. It is cut below at this, since a cut at 0 would bias the sum.
        least_determined: f64 = -0.5,
        /// It is cut above at this.
        most_determined: f64 = 1.25,
    }

    /// Fitting the frames of numbers and vectors. Each fit costs a pass over a sample of the rows,
    /// and a large change restarts the chains.
    frames: Frames {
        /// About so many values make a frame. The outermost inner knots then rest on 8 values each.
        sampled: f64 = 2048.0,
        /// A number's frame is fitted again once its count has grown by this factor, so fits come
        /// ever more rarely.
        growth: f64 = 1.5,
        /// A frame is also looked at after this many more values, so that drift is noticed in a
        /// long run.
        longest_wait: f64 = 20_000.0,
        /// A number with no spread yet is fitted at every refresh until it has come this often.
        /// After that it is probably a constant.
        patient_count: u64 = 1000,
        /// A number that this share of the events give gets a frame at once, however few they are.
        common: f64 = 0.05,
        /// The chains restart if a number's scale changes by this factor. One step can follow a
        /// smaller change.
        rescaled: f64 = 4.0,
        /// They also restart if a curve gains columns, and over this share of the events give its
        /// number.
        influential: f64 = 0.1,
        /// A frame that is off by this many standard deviations is replaced, even if a summary
        /// relies on it. That loses what the summary knew of the number.
        drifted: f64 = 30.0,
        /// Fewer kept rows than this cannot show such a drift, since a few wild values could fake
        /// it.
        drift_rows: usize = 100,
        /// The bounds of a frame that stays may widen to this many times that drift. Further values
        /// would be huge entries.
        widest_bounds: f64 = 10.0,
        /// A curve starts, with two widths of tent, at this much information. Before that it would
        /// cost time, and could show only huge bends.
        curve_information: f64 = 32.0,
        /// It gains a width each time that the information has grown by this factor. Halving the
        /// width doubles the columns, and halves their mean square.
        finer_information: f64 = 5.0,
        /// A curve is clearly bent if its scale is at least this, which is where it starts.
        bent: f64 = 0.4,
        /// If it is not, its finer tents wait for this many times as much information. They cost
        /// time in every row.
        patience: f64 = 16.0,
        /// A number's middle range leaves out this share at each end, so that as many wild values
        /// do not move it.
        least_trimmed: f64 = 0.01,
        /// In a small sample it leaves out one event, but no more than this share.
        most_trimmed: f64 = 0.2,
        /// A value is clipped this many times the middle range beyond that range. More keeps long
        /// tails straight, and gives a wild value more pull.
        margin: f64 = 3.0,
        /// It is also clipped this share of that range beyond the values that were seen. More
        /// extrapolates further, and at 0 a pool would quote two visitors.
        overhang: f64 = 0.03,
        /// A number gets a curve at this log Bayes factor, or more if bends are rare. Less finds a
        /// bend sooner, but a curve makes a number up to six times as dear.
        bend_evidence: f64 = 1.0,
        /// With no more numbers than this in the context, each gets a curve untested.
        untested_numbers: usize = 4,
        /// The prior odds of a bend count this many curves beside those that there are.
        few_numbers: usize = 8,
        /// A bend is tried under this many times the scales of a pair's grid, since tents are low.
        bend_scale: f64 = 2.0,
        /// A curve of the context leaves once its scales are below this. It then moves the
        /// odds by about 3%.
        idle_curve: f64 = 0.1,
        /// About so many rows give the means of a grid's or a joint term's columns.
        averaged: f64 = 1024.0,
        /// A knot may lie exactly on a value that has this many events, since that is unlikely to
        /// be one visitor's own.
        public_events: f64 = 10.0,
        /// The value must also have this share of all events. Rows at a knot have fewer entries,
        /// which matters only for common values.
        public_share: f64 = 0.002,
        /// The principal components that a vector keeps, up to 64. Each is an entry in every row.
        components: usize = 64,
        /// A projection is fitted to at most this many vectors: 16 for each component.
        sampled_vectors: usize = 1024,
        /// It waits for this many. Fewer would give directions that the next few overturn.
        least_vectors: u64 = 16,
        /// While a vector has no projection, a fit is tried whenever its count has grown by this
        /// factor.
        retry_growth: f64 = 1.25,
        /// Once it has one, the factor is this. Each fit gives it new columns, and restarts the
        /// chains.
        vector_growth: f64 = 2.5,
        /// A projection that was fitted after this many vectors stays for as long as it fits, as
        /// does one that a summary relies on. A later sample would be no larger.
        settled_vectors: u64 = 5000,
        /// It no longer fits once a new one would keep this share more of the vectors' variance.
        /// Less follows new items sooner, but each change loses what the summaries knew.
        missed_variance: f64 = 0.15,
        /// A vector whose squared length is this many times the median is left out of the fit, or
        /// it would take a component for itself.
        wild_square: f64 = 400.0,
        /// The rounds of subspace iteration. Only the span matters, so a few serve.
        iterations: usize = 3,
        /// A number that over this share of the events give is marked where it is absent, and
        /// another where it is given. At a half, the fewest rows have the marker.
        usual_number: f64 = 0.5,
    }

    /// Finding features that matter only together. A false pair costs time and exploration, and a
    /// missed one costs its effect.
    pairs: Pairs {
        /// A pair's Bayes factor must be this many times the number of pairs tried. One search then
        /// admits a false pair with a chance of about one over this at most.
        odds: f64 = 10.0,
        /// The same for a layout's factors: about one of their pairs is expected to matter. One that
        /// enters in error costs little, since its scale shrinks and it leaves again.
        odds_of_factors: f64 = 1.0,
        /// If all of a layout's pairs have room, each enters unless its log Bayes factor is below
        /// minus this. More explores pairs for longer where none matters.
        refuted: f64 = 2.0,
        /// The scale of a layout's pair is at least this share of its factors'. At 0, an option that
        /// failed beside one partner would never be tried beside another.
        heredity: f64 = 0.6,
        /// Even a single pair is tried again and again, so they count as at least this many.
        least_tried: usize = 8,
        /// A pair leaves once its scale is below this, since its cells then move the odds by only a
        /// few percent.
        idle: f64 = 0.05,
        /// When there is no room, a pair replaces the weakest if its scale is this many times as
        /// large. Nearer 1 they would take turns.
        replacement_ratio: f64 = 2.0,
        /// The features that are tried have this many levels in all. A search's table has the
        /// square of it for each arm.
        most_levels: usize = 256,
        /// A value or a number that a smaller share of the events have is not tried, since its
        /// cells would be nearly empty.
        least_share: f64 = 0.01,
        /// So many of the busiest arms are tested one by one, at a table each. All count in the
        /// shared test.
        most_arms: usize = 32,
        /// The turns in which the effects of a grid's lines and columns are taken out. Fewer leave
        /// some, which would look like an interaction.
        sweeps: usize = 4,
        /// A grid is tried under four prior scales, from this one, which is twice `idle`.
        smallest_scale: f64 = 0.1,
        /// They go up to this one. A scale that is far from the truth weakens the test.
        largest_scale: f64 = 1.5,
        /// The second, at about 2.5 times the first.
        small_scale: f64 = 0.25,
        /// The third, likewise.
        large_scale: f64 = 0.6,
    }

    /// Finding whole numbers that are codes.
    codes: Codes {
        /// About so many rows show which numbers are whole, and whether their values recur.
        sampled: usize = 2048,
        /// A number is tried if this share of those rows repeat a value. So 2,048 rows notice up to
        /// about 50,000 codes.
        repeated: f64 = 0.02,
        /// The log Bayes factor that a code needs, beyond the log of the number of those tried.
        evidence: f64 = 4.0,
        /// The most that two values with little information may differ, in squared standard errors.
        most_square: f64 = 9.0,
        /// The scale at which a code of the arms starts. It is small, since most such numbers are
        /// prices or counts.
        arm_scale: f64 = 0.1,
    }

    /// The kernel and the rules. Either about doubles the time of a round, so it must earn its place.
    joint: Joint {
        /// None enters past this much information, where the rounding of single-precision scores
        /// would pass for a pattern, and its columns would make the posterior singular.
        most_information: f64 = 1e10,
        /// Trial cells must predict the residuals by this many standard errors. One search then
        /// admits a needless term with a chance under 1%.
        evidence: f64 = 3.0,
        /// If one of the two is in the model, the other needs this many, as it adds less.
        second_evidence: f64 = 6.0,
        /// Neither is tried while the model leaves less doubt than this in all its rows, as a sum of
        /// p (1 - p). It is then hardly ever wrong.
        least_doubt: f32 = 10.0,
        /// Rules enter with no test once the separate effects have this spread in log odds. Most
        /// fitted rates are then within 10% of 0 or 1.
        separating: f64 = 4.5,
        /// The test reads at most this many rows. More finds weaker effects, in more time.
        judged: usize = 1024,
        /// It reads this many for each unit of information: every rare reward, and five other rows.
        rows_per_information: f64 = 6.0,
        /// It grows this share of the cells that the term would get, since it fills them less.
        trial_share: f64 = 0.5,
        /// The prior precision of a cell's effect, in that test and in judging a split.
        ridge: f32 = 1.0,
        /// The arms' own scale starts at this share of the spread of the separate effects, and the
        /// shared one at half of that.
        start_share: f64 = 0.5,
        /// It starts at this at least, since the test finds no smaller effects.
        least_start: f64 = 0.5,
        /// The term leaves once its scales are below this.
        idle: f64 = 0.1,
        /// It grows afresh once the kept rows have grown by this factor, which restarts the chains.
        growth: f64 = 2.0,
        /// That ends at this much information, when its sample and its cells are full.
        settled: f64 = 2000.0,
        /// It also grows afresh once this share of the visitors has moved to other cells. Chance
        /// alone moves about half as many.
        moved: f32 = 0.2,
        /// It is grown on this many rows for each unit of information. More places the edges of
        /// small effects better, in more time.
        sampled: f64 = 2.0,
        /// But on at least this many.
        least_sampled: usize = 2048,
        /// And on at most this many.
        most_sampled: usize = 8192,
        /// The most landmarks, up to 512. More follow finer detail, and each is a coefficient of
        /// every arm.
        landmarks: usize = 256,
        /// There is one for this much information: six events at even odds.
        landmark_information: f64 = 1.5,
        /// They are placed on this many rows each.
        rows_per_landmark: usize = 8,
        /// The rounds of k-means. They need only spread out, so a few serve.
        sweeps: usize = 2,
        /// The metric's diagonal, over the inputs' mean variance. Less shows small differences
        /// between features that repeat each other, and magnifies noise.
        metric_ridge: f64 = 1.0,
        /// A feature's weight in a squared distance is this power of how much it matters alone. At
        /// 1, features that matter only together would be lost.
        relevance_power: f64 = 0.5,
        /// The most leaves of a tree. Each is a coefficient of every arm.
        leaves: usize = 64,
        /// A tree has one for this much information.
        rule_information: f64 = 2.0,
        /// A leaf has at least this much: two events at even odds.
        leaf_information: f32 = 0.3,
        /// A split must gain this much, in twice the log likelihood. It leaves pure leaves whole.
        least_gain: f32 = 0.2,
        /// The share of the inputs that a split tries. Less makes the trees differ more.
        tried: f64 = 0.5,
        /// A split tries one more set of thresholds for this much information.
        try_information: f64 = 80.0,
        /// The share of the rows that a tree is grown on. At 1 the leaves would flatter every row,
        /// and their scale would be too large.
        bagged: f64 = 0.6,
    }

    /// The Hamiltonian steps. They are exact whatever these are, which trade time against how far
    /// the chains move.
    steps: Steps {
        /// A step turns the normal part by a random angle around a quarter turn, which makes the
        /// next draw independent. This is the least.
        shortest_turn: f32 = 1.45,
        /// This is the most. A fixed angle could resonate with the kicks.
        longest_turn: f32 = 1.7,
        /// The limit on one kick, in standard deviations. On a steep wall the whole force would
        /// throw a chain so far that it never accepts. Any force that depends on the position alone
        /// leaves the step exact.
        hardest_kick: f32 = 1.5,
        /// A step that needs more kicks than this ends after so many, short of its quarter turn.
        /// Its draws then depend on the last ones, but it costs no more.
        most_taken: u8 = 3,
        /// The most kicks in a quarter turn.
        most_kicks: u8 = 24,
        /// Below this acceptance the kicks double, which cuts the error in the energy to a quarter.
        doubling_acceptance: f32 = 0.3,
        /// Below this they grow by one. It is the best rate for Hamiltonian steps in many
        /// dimensions (Beskos and others 2013).
        least_acceptance: f32 = 0.65,
        /// They fall by one if the share of rejections would still be below this. The gap to
        /// `least_acceptance` keeps them from going up and down.
        most_rejection: f32 = 0.28,
        /// An arm with at most this many rows may take two more steps, which so few rows make
        /// cheap.
        skewed_rows: usize = 16,
        /// It does if the cubic term of its log likelihood is above this for each column. One step
        /// would then leave chains behind.
        skew: f32 = 0.15,
        /// The first of those steps has this many more kicks, to reach the chains in the steep
        /// tail.
        skewed_kicks: u8 = 2,
        /// In a posterior, the rows' leverages sum to less than the number of columns. An arm's
        /// chains are drawn afresh past this many times that.
        wide_factor: f32 = 2.0,
        /// This much more allows for skew and noise where there are few columns.
        wide_slack: f32 = 4.0,
        /// One row's leverage is at most 1 in a normal posterior. Past this its chains have not
        /// settled. It leaves ample room for skew and for the noise of few chains.
        impossible_leverage: f32 = 30.0,
    }

    /// Moving the chains to where new data put them.
    updates: Updates {
        /// The most that one shift may change a score. Over 4 in log odds the curvature can change
        /// 50-fold, so it is no guide.
        longest_shift: f64 = 4.0,
        /// The same for a step toward the mode, which a line search checks. A shift that wanted to
        /// go this far is repeated.
        longest_search: f64 = 8.0,
        /// The relative residual at which a shift is solved well enough. The Hamiltonian step mends
        /// the rest.
        shift_tolerance: f64 = 2e-3,
        /// The most iterations for that, at a pass over the rows each.
        shift_iterations: usize = 12,
        /// The same residual for a step toward the mode. It is smaller, since all chains start from
        /// the result.
        mode_tolerance: f64 = 1e-4,
        /// The most iterations for that.
        mode_iterations: usize = 25,
        /// A line search halves its step at most this often, to a millionth.
        most_halvings: usize = 20,
        /// The mode is found once a step changes no score by this much, and moves less than a
        /// standard deviation in each dimension.
        near_reach: f64 = 0.3,
        /// It is also found once a step's mean square is below this, in standard deviations,
        /// however far some score moves.
        near_decrement: f64 = 0.01,
        /// The search gives up after this many steps, and the chains start from there.
        most_mode_steps: usize = 60,
        /// A step is repeated after a surprise: a shift that changed a score by more than this, and
        /// the next two hold. The curvature that guided it is then out of date.
        surprising_reach: f64 = 1.0,
        /// The shift's mean square, in standard deviations, was above this. Data as expected give
        /// well under 1.
        surprising_decrement: f64 = 2.0,
        /// Its sum of squares was this much more, for the noise of few coefficients.
        surprise_slack: f64 = 10.0,
        /// A block whose step accepts less than this has left too many chains behind.
        stalled: f32 = 0.35,
        /// A step is repeated if over one coefficient in this many is in such a block. Each repeat
        /// costs as much as the step.
        stalled_one_in: usize = 3,
        /// At this repeat, the chains start again from the mode.
        restarting_repeat: usize = 2,
        /// The most repeats, which bounds the time of a refresh.
        most_repeats: usize = 4,
        /// After a repeat, this many steps must succeed.
        mending_steps: usize = 2,
    }

    /// The normal approximation that guides the steps. A poor one costs acceptance, and never
    /// correctness.
    approximation: Approximation {
        /// A coefficient may join the dense head once the data's curvature is this share of its
        /// prior's. Below that, the prior's diagonal describes it well.
        informed: f64 = 0.15,
        /// Factoring the head costs the cube of its size, which may be this many times the rows'
        /// entries. More takes longer, and saves kicks.
        head_work: f64 = 12.0,
        /// It has room for at least this many.
        least_head: usize = 16,
        /// It has room for at most this many, since each kick costs the square.
        usual_head: usize = 128,
        /// Past this ratio of curvatures a diagonal would stall the chains, so the head grows to
        /// hold the coefficient.
        stiff: f64 = 30.0,
        /// Even then it has at most this many, which take 2 MB.
        largest_head: usize = 512,
        /// The head's curvature comes from a sample of about this many rows for each column. Its
        /// relative error is about one over the root of this.
        sampled_rows: f64 = 12.0,
    }

    /// What a pass over a block costs besides its entries, as a number of entries. It paces
    /// refreshes, and sizes the head.
    work: Work {
        /// For each row: its exponential and logarithm.
        row: usize = 5,
        /// For each link to a shared coefficient: a read and a write.
        link: usize = 2,
        /// For each column or shared coefficient: its noise, its turn and its prior.
        column: usize = 10,
        /// For each block: its allocations and its Metropolis test.
        block: usize = 100,
    }

    /// The filter of a moving world. Its time is information, so a unit is about one expected reward.
    drift: Drift {
        /// Motion enters the model once the posterior chance of none is below this. More follows a
        /// slow drift sooner, and more often finds one in a still world.
        most_still: f32 = 0.04,
        /// The same for each feature's tastes.
        most_still_tastes: f32 = 0.04,
        /// The prior log odds of the still rung against any one of the others.
        still_prior: f32 = 2.0,
        /// No rung falls further behind the best in log weight, since a world may change its pace.
        furthest_behind: f32 = 15.0,
        /// One update costs a rung at most this much log weight, so that no single moment settles
        /// the speed.
        most_loss: f32 = 4.0,
        /// For the tide, this replaces both of those. Nights and weekends are rare, large steps: a
        /// tide that forgot them between times would leave each to be blamed on an arm.
        tide_memory: f32 = 90.0,
        /// Where the offset is below minus this, a row counts for less in proportion. Offsets lag, so
        /// the first rewards after an outage would otherwise make any arm look great.
        full_weight_offset: f64 = 0.5,
        /// Moments are joined until they last this long, which bounds the cost of updates for each
        /// event.
        shortest_update: f64 = 0.5,
        /// How many arms take their turn at each update, so that doubt grows about those that are
        /// not shown.
        turns: usize = 1,
        /// The predictions' errors are remembered for about this long.
        error_memory: f64 = 500.0,
        /// They start as if this much information had been predicted with calibration. More lets a
        /// sure model's first errors pass for motion.
        calibrated: f64 = 1.0,
        /// So many rewards more or fewer than were expected of one arm, before the filter's next
        /// update, are a surge. In a still world about one update in 5,000 has one.
        surge: f64 = 4.0,
        /// Below this rate, a run of rewards alone is taken for a part of some log.
        rare_rewards: f64 = 0.3,
        /// A moment with more information than this is large: its terms take turns.
        large_moment: f64 = 8.0,
        /// Terms that share a turn take at most this many whole steps together. From 2 on, terms
        /// that repeat each other would swing ever further.
        most_gain: f64 = 1.5,
        /// In judging what most arms agree on, each has this variance, so a busy one counts once.
        voting_variance: f64 = 0.25,
        /// In a large moment, a residual whose square is this many times its variance sets an arm
        /// apart from the others, or shows that a taste is about to move.
        surprising: f64 = 12.0,
        /// A large moment may cost a rung this much, so that it can outweigh all that came before.
        most_large_loss: f32 = 1000.0,
        /// The pool gets a preview of an open moment whenever that has grown by this factor.
        preview_growth: f64 = 1.1,
        /// At most this many log odds are taken out of a row, which bounds the weight of one event.
        largest_offset: f64 = 4.0,
        /// An event is from the past if it is older than the latest by this share of the whole
        /// period.
        past: f64 = 0.125,
        /// In a moving world, a long batch is interrupted by a refresh once this share of the data
        /// is new.
        stale: f64 = 0.5,
        /// Sizes are followed from this many sales on. Before, one amount that was cut still pulls
        /// the static mean so far that its fading would pass for motion.
        settled_sales: u64 = 250,
        /// Their filter takes this many sales at once. One sale alone cannot tell its arm's drift
        /// from the tide.
        sales_together: f64 = 12.0,
        /// In their filter a sale counts this much, since real amounts have longer tails than a
        /// gamma. More follows sizes sooner, and takes large sales for breaks.
        sale_weight: f64 = 0.5,
        /// A window is cut into this many periods, each with a tide. More follow it more closely,
        /// and leave more waiting rows unmerged.
        open_periods: f64 = 32.0,
        /// Closed windows fix the level of that tide once they have this much information, which
        /// is to within a tenth in log odds.
        anchoring: f64 = 100.0,
        /// The window, in seconds, for that where none is set: a day.
        usual_window: f64 = 86_400.0,
        /// The chance that an arm breaks away in a unit of time. About 14 missing rewards outweigh
        /// it.
        breaking: f32 = 1e-6,
        /// The chance that it comes back in a unit of time, which sets how soon it is tried again.
        mending: f32 = 3e-3,
        /// That chance falls as a break lasts: to a half after one over this many usual breaks.
        /// Otherwise an arm that has changed for good would be tried again as often for ever.
        break_ageing: f32 = 0.5,
        /// A broken arm's events count this much toward its usual level. At 1, a day of bots could
        /// outweigh its history. At 0, a lasting change would never become usual.
        broken_weight: f32 = 0.15,
        /// The variance of a break's size, in log odds.
        break_variance: f32 = 2.0,
        /// A break is served once it has this chance.
        least_broken: f32 = 0.02,
        /// An arm's tastes are followed once it has this much information. Before, the static model
        /// is as quick.
        mature: f64 = 20.0,
        /// A taste is updated once its events have this much information.
        ripe_taste: f64 = 1.0,
        /// An arm that is first shown before this time was there from the start, so its age is
        /// unknown.
        founding: f64 = 10.0,
        /// An epoch lasts at least this share of all time. Shorter ones follow a trend more closely,
        /// and each is a new column for the chains to settle.
        epoch_share: f64 = 0.2,
        /// It also lasts this long. Shorter ones come before a turnover of arms can be told from a
        /// launch, and hide the tide and the arms' ageing from the filter.
        shortest_epoch: f64 = 300.0,
        /// Predictions are of an epoch once it has this much information.
        known_epoch: f64 = 10.0,
        /// A launch begins one only this early in a moment. Later, counts of the other arms have
        /// come with it.
        launch_moment: f64 = 5.0,
        /// The prior variance of each step, in log odds.
        age_variance: f64 = 0.04,
        /// The curve enters the model at this log Bayes factor.
        age_evidence: f64 = 4.0,
        /// One update adds at most this much to it.
        most_age_gain: f64 = 2.0,
    }

    /// The floor that keeps trailing arms in play.
    floor: Floor {
        /// The share of decisions that it would take if no arm were known to be worse.
        share: f64 = 0.08,
        /// It is halved for an arm whose gap is this many standard deviations, squared. Beyond that
        /// it falls as the gap's fourth power, so an arm's tries grow as the cube root of the
        /// traffic.
        half_faded: f32 = 7.0,
        /// An arm that would get less than this part of its share gets none. So few tries would
        /// teach nothing, and their weights would swamp an evaluation of the log.
        least: f32 = 0.01,
        /// Where features all but settle the outcome, the floor rises if the leader's rate is below
        /// this share of the usual one. More wastes the rewards of visitors who are only cold.
        poor: f64 = 0.12,
        /// An arm's part of that rise is this power of its odds over the leader's.
        tempering: f32 = 0.25,
    }

    /// How far deciding narrows the draws.
    exploration: Exploration {
        /// The prior variance of an arm's own effect over contexts at which the power of
        /// `exploration` for slopes is half way between its ends. Less explores small effects,
        /// which cost more to find than they earn.
        half_variety: f64 = 2.0,
        /// Where features all but settle the outcome, that power grows by this, and the levels'
        /// too. More wins on such tables, and is slower to find a rare class.
        sure_power: f64 = 2.0,
        /// Half of that applies at this prior variance, where rates range from 1% to 99%.
        sure_variety: f64 = 6.0,
        /// The events after which the narrowing of arms' levels is half gone. More wins short runs,
        /// and starves an arm that began unluckily for longer.
        half_faded: f64 = 30_000.0,
        /// The same in the linear model, where no learnt scale pulls an unlucky arm toward the
        /// others.
        half_faded_linear: f64 = 10_000.0,
        /// Slopes shrink by a power of `exploration`: this one where features never change which
        /// arm is best, and its inverse where they decide it. At 1 the learnt scales play no part.
        steepest: f64 = 2.0,
    }

    /// Newton's method for the effects that follow a moving world.
    tracks: Tracks {
        /// It stops once no effect moves further than this in log odds. The next step would move it
        /// by about the square.
        converged: f32 = 0.3,
        /// It takes at most this many steps, which bounds the time for one event.
        most_steps: usize = 12,
        /// The longest step in log odds. Beyond it the logistic curve's tangent is no guide.
        longest_step: f32 = 1.5,
    }
}
