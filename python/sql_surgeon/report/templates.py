"""The words for each note's code. report/notes.py fills them in.

They are read by application developers: name the table or column, say what happens, and say
what to do. Codes are in the JSON and in the history, so a released one keeps its meaning.
"""

_ESTIMATED = "The advice rests on the estimated plan."
_ALLOW_WRITES = 'Set {{"execute_writes": true}} to run it and roll it back.'
_GET_HYPOPG = "Install the hypopg package if need be, and run CREATE EXTENSION hypopg."
_SCALED = "The costs with them are scaled from there."
_ONLY_THESE = 'If it only ever runs with the values that you gave, pass {{"other_values": 0}}.'
_NOT_RUN = "Commented out, as"

_RUNNING = {
    "execute_off": "The query was planned, not run, as execute is off.",
    "generic_plan": "The query has parameters, so this is its generic plan and nothing was timed."
    ' Give values, as in {{"params": [42, "text"]}}, to run it.',
    "query_writes": "The query was planned, not run, because it writes or locks rows. "
    + _ALLOW_WRITES,
    "query_has_effects": "The query was planned, not run, because it calls {names:list}. "
    + _ALLOW_WRITES,
    "query_stopped": "The query was stopped after {ms:duration} ({setting}). " + _ESTIMATED,
    "query_blocked": "The query was stopped as it could not get a lock: {error}. " + _ESTIMATED,
    "query_tried_to_write": "The query was stopped when it tried to write: {error}."
    f" {_ESTIMATED} {_ALLOW_WRITES}",
    "server_read_only": "The query was stopped when it tried to write: {error}. " + _ESTIMATED,
    "search_failed": "No advice was ready when the search stopped: {error}.",
    "not_in_history": "This diagnosis is not in the history: {error}.",
    "repair": "A repair: {changes} Diagnose this instead: {sql}",
    "guessed_repair": "A guess at a repair: {changes} Diagnose this instead: {sql}",
    "only_the_plan": "Only the plan was read. For indexes that the planner has checked,"
    " pass the query to diagnose.",
    "plan_has_no_times": "The plan has no times, so the shares are of its cost."
    " EXPLAIN (ANALYZE, FORMAT JSON) shows more.",
}

_TABLES = {
    "table_takes_no_index": "No index is proposed on {table.label}: {table.why_no_index}.",
    "function_takes_no_index": "No index is proposed on {name:name}():"
    " the result of a function cannot have one.",
    "table_empty": "{table.label} is empty, so this plan says little about one with data.",
    "table_never_analyzed": "{table.label} has never been analyzed. Run ANALYZE {table.sql}.",
    "table_tiny": "{table.label} has only {table.rows:#row}, too few for an index to help.",
    "existing_index_unused": "The index {name:name} is not used: {reason}.",
    "select_star": "SELECT * carries about {bytes:size} through this query. If the application"
    " needs only some columns, name them: sorts shrink, and an index alone may serve.",
    "many_rows": "The query returns {rows:#row}, and sending them is not in its time."
    " If the application shows only some, have it page or aggregate in SQL.",
    "many_rows_expected": "The query is expected to return {rows:#row}, and sending them is not"
    " in its time. If the application shows only some, have it page or aggregate in SQL.",
    "exact_count": "An exact count must visit every row. If an estimate will do,"
    " read reltuples from pg_class.",
}

_DDL = {
    "ddl_unused": "The query's tables exist, so ddl was not run: the catalog describes them.",
    "ddl_unused_on_error": "ddl was not used: it only stands in for tables that are missing. The"
    " error comes from the tables of this database, which may differ from those in ddl.",
    "ddl_skipped": "Skipped in ddl: {statements}: {why}.",
    "ddl_key_skipped": "The foreign key to {target} in ddl was skipped:"
    " it would lock a table that ddl did not create.",
    "structure_alone": "The tables come from ddl and have no data, so this advice rests on"
    " structure alone. Nothing was timed.",
    "tables_not_from_ddl": "No index is proposed on {tables:list}, which ddl did not create.",
    "matches_structure": "It matches the query's conditions and order.",
    "structure_calls_for": "The query was not run. Its structure calls for {proposal}.",
    "structure_is_served": "The query was not run. Its structure calls for no new index."
    " To find any other fix, diagnose it where its tables have data.",
}

_INDEXES = {
    "no_hypopg": "hypopg is not created, so indexes were built on {sample} instead. " + _GET_HYPOPG,
    "no_hypopg_nor_copies": f"hypopg is not created, so no index was tried. {_GET_HYPOPG}",
    "beyond_hypopg": "hypopg cannot judge every index for this query,"
    " so they were built on {sample}.",
    "site_failed": "Indexes could not be tried {where}: {error}.",
    "callers_hypothetical_indexes": "Plans that used one of your own hypothetical indexes were set"
    " aside. Run hypopg_reset() first for a full search.",
    "search_timed_out": "The search for indexes ran out of time (search_timeout is {ms:duration});"
    " this is its best so far.",
    "extension_missing": "An index on {index} might help, but it needs {names:list}, which this"
    " server does not have. Install PostgreSQL's contrib modules.",
    "over_budget": "An index on {index} would help, but exceeds max_indexes or max_index_mb.",
    "index_not_tried": "An index on {index} could not be tried: {error}.",
    "index_not_sampled": "The index on {index} was not tried on a sample, as {error}.",
    "index_unbuildable": "An index on {index} cannot be built: {error}.",
    "index_would_fail": "An index on {index} would fail to build: {error}.",
    "index_unusable": "An index on {index} was built on a sample,"
    " and could not serve the condition.",
    "index_no_faster": "An index on {index} was built on a sample, and saved no time.",
    "value_too_long": "No B-tree can hold {value} of {table.label}:"
    " some values exceed {bytes:#byte}.",
    "rows_not_checked": "Not every row was checked for values that the index on {index} cannot"
    " hold: {error}.",
    "builds_index": "Builds it on {table.label}.",
    "declares_index": "Declares it on {table.label}.",
    "attaches_index": "Attaches it to the parent's index.",
    "needs_extension": "The index on {table.label} needs it.",
    "analyzes_expression": "Gathers statistics on the indexed expression.",
}

_OTHER_CHANGES = {
    "rewrites_skipped": "Rewrites were skipped: {reason}.",
    "rule_failed": "The rule {name} could not read part of this query, which is a bug in"
    " SQL Surgeon ({error}). The other rules were tried.",
    "rewrites_timed_out": "Time ran out before every rewrite was tried (search_timeout).",
    "rewrite_failed": "A rewrite was dropped, as it failed: {error}. {rewrite}",
    "other_rows": "A rewrite was rejected: {detail}{error:cause}. {rewrite}",
    "rows_unverified": "A rewrite was unverified, and not offered: {detail}{error:cause}."
    " {rewrite}",
    "analyzes_new": "Gathers those statistics.",
    "without_nested_loops": "Without the nested loops that the wrong estimate leads to, the query"
    " took {ms:duration}. New statistics should let the planner find such a plan.",
    "jit_cause": "Compiling took {ms:duration}.",
    "spill_cause": "Keeps {bytes:size} off the disk; each sort or hash may take this much,"
    " so set it for this query only.",
    "setting_timed": "{cause} With this, the query took {after:duration} in place of"
    " {before:duration}.",
    "setting_no_faster": "{setting} was tried, and was not clearly faster.",
    "work_mem_too_large": "work_mem was not tried: the spill needs {needed:size},"
    " and a trial takes at most {most:size}.",
    "settings_not_tried": "Settings were not all tried: {error}.",
}

_CHECKS = {
    "no_faster": "With {proposal} the query was no faster: it took {after} in place of {before},"
    " on {data}.",
    "not_shown_on_copies": "With {proposal} the query took {after} in place of {before} on copies,"
    " so that is not advised. {limit}",
    "not_confirmed": "Not advised: {proposal}. {doubt}, and it could not be timed: {error}.",
    "wrong_estimate": "The planner expects {expected:#row} from {node} and gets {found:number},"
    " so its costs cannot be trusted",
    "forecast_too_high": "The query already runs faster than its plan suggests",
    "no_lower_cost": "The planner's cost shows no gain",
    "needs_a_clock": "Only a run can show its effect",
    "copies_lack_vacuum": "The copies show no gain, but they cannot be vacuumed, which index-only"
    " scans need. Use in_place on a staging copy.",
    "sample_too_small": "The sample is too small to show the effect. Raise sandbox_rows,"
    " or use in_place on a staging copy.",
    "not_timed": "The advice was not timed: {error}.",
    "trial_timed_out": "total_timeout ended the trial before every finalist was timed.",
    "built_in_place": "in_place built {sets:#set} of indexes on the real tables and rolled back."
    " Writers to those tables were blocked meanwhile.",
    "withdrawn_on_copies": "The advice was withdrawn, as with {proposal} the query was no faster"
    " on a full copy.",
    "withdrawn_in_place": "The advice was withdrawn: the best took {after}, against {before}.",
    "index_unused": "The planner would not use an index on {index} for this query.",
    "index_refused": "The server refuses an index on {index}: {error}.",
    "already_applied": "The database already has {proposal}, or something that does the same.",
    "no_gain": "With {proposal} the plan does about as much work as before: the planner's cost"
    ' goes from {before:number} to {after:number}. To time it, pass {{"trial": "sandbox"}}.',
    "fix_not_tried": "The fix could not be tried: {error}.",
}

_HARM = {
    "other_values_checked": "Also checked with other values: {values:clauses}.",
    "value_checked": "with {values} {effect}",
    "effect_timed": "it takes {after} in place of {before}",
    "effect_faster": "it should be faster too",
    "effect_none": "it should be about as fast as now",
    "effect_slower": "it may be slower",
    "values_failed": "The query could not be planned with {values}: {error}.",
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

_ALTERNATIVES = {
    "indexes_would_do": "If the query cannot change, indexing {indexes:list} should give most of"
    " the gain (cost {cost:number}).",
    "indexes_would_help_too": "Indexing {indexes:list} would also help, at more cost.",
    "rewrite_alone": "The rewrite alone, with no new index, took {ms:duration}.",
    "rewrite_would_do": "A rewrite with no new index took {ms:duration}. {rewrite}"
    ' To see it, pass {{"max_indexes": 0}}.',
    "smaller_set": "If space is short: {indexes:list} would take {small:size} in place of"
    " {large:size}, and should give most of the gain (cost {cost:number}).",
    "smaller_set_for_these_values": "If the query only ever runs with the values that you gave,"
    " {indexes:list} would do, and take {small:size} in place of {large:size}.",
    "index_too_large": "Indexing {indexes:list} should make the query faster (cost {cost:number}),"
    " but takes {bytes:size}. That is worth it only if the query runs very often.",
    "gain_too_small": "Indexing {indexes:list} and rewriting the query should make it faster (cost"
    " {cost:number}). That is worth both only if it runs very often. The rewrite: {rewrite}",
}

# These end a summary that has no advice.
_CONCLUSIONS = {
    "already_fast": "It is already fast.",
    "no_index_pays": "No new index would pay for itself.",
    "no_index_pays_in_budget": "No new index would pay for itself within max_indexes and"
    " max_index_mb.",
    "no_faster_in_trial": "Nothing was clearly faster on the clock.",
    "little_waste": "Nearly all of its work goes into its result, so only asking for less would"
    " make it faster.",
    "waste_uncured": "Yet {share:percent} of the time goes into rows that are then thrown away,"
    " above all in {node}, and no cure for that was found. Look for a way to filter earlier,"
    " and test it with try_fix.",
    "issue_uncured": "No cure was found for the issue below. Test one of your own with try_fix.",
    "table_mostly_empty": "Most of the pages of {table.label} hold no live row. Run VACUUM,"
    " and look for an old transaction that holds it back.",
    "time_in_functions": "Much of its work is in {names:list}, which was not looked into."
    " Pass the statements in it to diagnose.",
    "time_in_trigger": "Much of its time is in the trigger {name:name}, which was not looked into."
    " Pass the statements in it to diagnose.",
    "time_on_other_server": "Much of its work is done by a foreign table, which was not looked"
    " into. Diagnose the query on that table's own server.",
    "time_unexplained": "The rows that it reads do not explain that, above all in {node}."
    " Look there for costly expressions, large values, dead rows, waits or a busy server.",
    "let_it_run": "That is from the plan alone: the note below says how to have it run.",
    "try_again": "The search did not finish; the note below says why. Try again.",
    "raise_query_timeout": "No fix was found from its estimated plan. To see where the time goes,"
    " raise query_timeout, or diagnose it on less data.",
    "raise_search_timeout": "Time ran out before a fix was found. Raise search_timeout.",
    "raise_total_timeout": "Time ran out before every statement was read. Raise total_timeout.",
    "allow_index_trials": "Not every index could be tried. The notes below say what is needed.",
    "confirm_elsewhere": "A possible fix could not be confirmed. The notes below say why.",
    "weigh_the_harm": "A fix was found, but it would slow something else down."
    " Weigh that from the notes below.",
    "diagnose_heaviest": "For other kinds of fix, pass the heaviest statements to diagnose.",
    "nothing_planned": "No statement of {source} could be planned on this database's tables.",
    "fix_not_judged": "Your fix could not be judged.",
    "fix_is_wrong": "Your rewrite does not give the same rows.",
    "fix_is_harmful": "Your fix would slow something else down.",
    "fix_is_useless": "Your fix does not make it faster.",
}

_SCRIPT = {
    "unfit_writes": f"{_NOT_RUN} it changes or locks rows. It goes into the application.",
    "unfit_parameters": f"{_NOT_RUN} it has parameters. It goes into the application.",
    "unfit_side_effects": f"{_NOT_RUN} it calls a function that could change something.",
    "unfit_not_run": f"{_NOT_RUN} the diagnosis did not run it to its end.",
}

_MODEL = {
    "too_long_for_model": "The model was not consulted: the query is over {characters:#character}.",
    "model_needs_data": "The model was not consulted,"
    " as its advice cannot be checked without data.",
    "model_failed": "The model failed: {error}. The advice stands without more from it.",
    "model_unchecked": "The model's advice was not all checked: {error}.",
    "no_example_rows": "The model got no example rows of {table.label}: {error}.",
    "model_reading": "The model's reading of the plan (not checked): {sentences}",
    "model_suggests": "The model also suggests (not checked): {sentences}",
    "model_attempt": "Of the model's attempt {number}: {result}",
    "model_use": "{use.model} made {attempts:#attempt} in {use.ms:duration}, with {tokens:#token}."
    " {outcome}.",
    "model_no_better": "None improved on the rules",
    "model_best": "The best was number {number}",
    # These follow "The rewrite" or "Statement 1".
    "model_refused": "was refused: {error}.",
    "model_failed_part": "failed: {error}.",
    "model_needless": "is needless: an existing index, statistics object or setting does its work.",
    "model_already_advised": "is in the advice already.",
    "model_adopted": "is used, and {effect}.",
    "model_same_rows": "gives the same rows, and {effect}.",
    "model_rejected": "did not pass. {reason}",
    "model_same_plan": "gets the same plan as the query, expression for expression.",
    "model_gains_too_little": "gains too little for its size and trouble: with it, {effect};"
    " with the advice so far, {rival}.",
    "model_needs_extension": "showed no use; without {name}, only a trial can build it.",
    "model_unused": "was not used by the planner, or is over the budget.",
    "effect_on": "the query took {after} in place of {before} on {data}",
    "effect_on_cost": "the planner's cost is {after:number} in place of {before:number}",
}

_WORKLOADS = {
    "trial_ignored": "The trial setting was ignored: a workload's statements are never run.",
    "statements_hidden": "pg_stat_statements hides {count:#statement} of other roles from you."
    " To include them, have pg_read_all_stats granted to your role.",
    "other_roles_skipped": "Skipped {count:#statement} of {roles:list}: {risk} with your superuser"
    """ rights. Call this as the statement's role, or set {{"trust_other_roles": true}}.""",
    "risk_of_writes": "execute_writes would let a statement have side effects",
    "risk_of_functions": "ordinary roles own functions in this database,"
    " and even planning a statement could run one",
    "statements_skipped": "Skipped {names}: {reason}.",
    "more_skipped": "Skipped {count:#statement} more, for other reasons.",
    "statements_unread": "{count:#statement} could not be read in half of total_timeout,"
    " which is {ms:duration}.",
    "beyond_max_statements": "Beyond max_statements, pg_stat_statements has {count:#statement}"
    " more, with {ms:duration} of the {all_ms:duration} in all.",
    "workload_no_hypopg": "hypopg is not created, so indexes were built on {sample} instead."
    f" {_SCALED} {_GET_HYPOPG}",
    "workload_beyond_hypopg": "hypopg cannot judge every index for {names:list},"
    " so they were built on {sample}. " + _SCALED,
    "tables_not_copied": "The tables of {statement} cannot be copied, to try indexes on.",
    "statement_not_sampled": "Indexes could not be tried on a sample for {statement}: {error}.",
    "statement_not_tried": "Indexes could not be tried for {statement}: {error}.",
    "workload_search_timed_out": "The search for indexes ran out of time after {ms:duration}"
    " (search_timeout for each {count:#statement}, within total_timeout); this is its best so far.",
    "last_plans_timed_out": "total_timeout was reached before every statement was planned with"
    " this set of indexes, so some costs are those with a part of it.",
    "cost_rises": "With these indexes the cost of {statement} rises from {before:number} to"
    " {after:number}. Check it afterwards.",
    "cheaper_but_slower": "Check {statements} afterwards. With these indexes the planner takes a"
    " plan that costs less, but by our row counts is slower.",
    "left_out": "Left out: {indexes:list} would speed up {statements}, but {reason}.",
    "left_out_for_writes": "the writes would lose more: {upkeep}",
    "left_out_for_budget": "max_indexes or max_index_mb leaves no room",
    "left_out_for_size": "it is large for its gain: {bytes:size}, to save {share:percent} of the"
    " time that the workload takes once the advised indexes exist",
    "rewrite_worth_a_look": "A rewrite of {statement} is worth a closer look. {changes}"
    " surgeon.diagnose writes it out and verifies it.",
    "index_not_costed": "The costs leave out the advised index on {index}: {reason}.",
    "query_not_timed": "The query was not timed: {error}.",
}

TEMPLATES = (
    _RUNNING | _TABLES | _DDL | _INDEXES | _OTHER_CHANGES | _CHECKS | _HARM | _ALTERNATIVES
    | _CONCLUSIONS | _SCRIPT | _MODEL | _WORKLOADS
)  # fmt: skip
