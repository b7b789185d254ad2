"""What a fix does to other values, other statements and writers."""

_ONLY_THESE = 'If it only ever runs with the values that you gave, pass {{"other_values": 0}}.'

TEMPLATES = {
    "other_values_checked": "Also checked with other values: {values:clauses}.",
    "other_values_on_sample": "The other values were tried only on a sample. On the whole table a"
    " rare value may get another plan, and be slower than now. Check one afterwards.",
    "value_checked": "with {values} {effect}",
    "effect_timed": "it takes {after} in place of {before}",
    "effect_faster": "it should be faster too",
    "effect_none": "it should be about as fast as now",
    "effect_slower": "it may be slower",
    "values_failed": "The query could not be planned with {values}: {error}.",
    "values_not_timed": "Time ran out before the query was timed with {values} (search_timeout),"
    " so that case was only planned.",
    "harms_values": "Not advised: {proposal}. That helps with the values that you gave,"
    " but with {values} {loss}. " + _ONLY_THESE,
    "risks_values": "This advice is for values like those that you gave: with {values} {loss}."
    " Check that case afterwards.",
    "loss_timed": "the query took {after} in place of {before}",
    "loss_expected": "the query should take about {times:number} times as long as now",
    "neighbours_checked": "Also planned with the new indexes, and none got worse:"
    " {count:#statement} of pg_stat_statements on the same columns.",
    "harms_neighbour": "Not advised: {proposal}. With that, {statement} should take about"
    " {times:number} times as long, and it has had {calls:#call}.",
    "slows_neighbour": "With this advice {statement} should take about {times:number} times as"
    " long. It has had {calls:#call}; check it afterwards.",
    "risks_neighbour": "With this advice {statement} would read the new index in order until it"
    " finds enough rows, and no longer look them up. That is slow for a rare value;"
    " check it afterwards.",
    "neighbour_needs_index": "Do not drop {name:name}: {statement} uses it.",
    "neighbour_unchecked": "The effect on {statement} could not be checked: {error}.",
    "neighbours_skipped": "The effect on {count:#statement} of {roles:list} was not checked:"
    ' {risk} with your superuser rights. To check it, set {{"trust_other_roles": true}}.',
    "no_neighbours": "The effect on other statements was not checked: {error}.",
    "writes_outweigh": "Indexing {indexes:list} would make the query faster, but the writes would"
    " lose more: {upkeep}. Add it if this query's speed matters more than theirs.",
}
