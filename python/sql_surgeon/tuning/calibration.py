"""Every fitted constant, with its unit and where it came from.

"Fitted" means chosen so that the advice, built and timed for real, did best on TPC-H and the
Join Order Benchmark (docs/benchmarks.md). "Judged" means that no measurement can settle it.
This module imports nothing, so that any layer may read it.
"""

# The forecast: nanoseconds for each step of a warm run. Fitted; only the proportions matter ----

ROW_NS = 25
SCANNED_ROW_NS = 45
SCANNED_PAGE_NS = 700
OPERATOR_NS = 18
PATTERN_NS = 70
INDEX_DESCENT_NS = 900
INDEX_ENTRY_NS = 70
POSTING = 0.5  # of an index entry's work, as GIN packs its lists. Measured at 0.2 to 0.5
BITMAP_ENTRY_NS = 45
FETCHED_ROW_NS = 70
FETCHED_PAGE_NS = 600
BITMAP_PAGE_NS = 900
DISK_READ_NS = 25_000  # a page in sequence; a random one costs random_page_cost times as much
HASHED_ROW_NS = 150
HASH_PROBE_NS = 60
COMPARISON_NS = 22
AGGREGATED_VALUE_NS = 50
WRITTEN_ROW_NS = 2000
WORKER_START_NS = 3e6
COST_UNIT_NS = 4000  # for steps that only the planner can price

# Expected time ------------------------------------------------------------------------------

ROUND_TRIP_MS = 0.4  # added to every time, as no client sees a smaller gain. Judged
# Planning, in ms: so much for each scan, and a part that doubles with each table that is joined,
# up to geqo_threshold. Within a factor of 2.5 of the warm times of those two benchmarks.
PLANNING_MS_EACH_SCAN = 0.03
PLANNING_MS_OF_JOINS = 0.005
MOST_TABLES_PLANNED_FULLY = 12
PLANNING_EACH_INDEX = 0.08  # of the planning time without new indexes. Fitted
# The exponent of the planner's cost beside the forecast, whose mistakes it tempers. Fitted
PLANNER_WEIGHT = 0.3
PLANNER_WEIGHT_ON_A_GUESS = 0.1  # hypopg gives any test of an expression the same selectivity
# The planner spreads the reads of a repeated lookup over all the outer table's rows, even those
# that an earlier join drops. So its cost may not improve on a forecast, from a run's true counts,
# that leaves more than this share of the time. Fitted
SLIGHT_GAIN = 2 / 3
# A run may take this many times its forecast because of load, a cold cache or a slow machine.
# Beyond that, it does work that the forecast does not know. Judged
FORECAST_TOLERANCE = 8
OVERESTIMATE = 3  # a forecast this many times the time of the run is wrong. Judged

# The score of one statement. It is the logarithm of a time, so 0.05 asks for a saving of 5% ----

ANY_INDEX = 0.1  # so that a rewrite that lets an existing index serve beats a new one. Judged
EACH_INDEX = 0.05  # fitted, as are the next three
EACH_COLUMN = 0.015
# The charge for size is SIZE * log(1 + SIZE_STEEPNESS * bytes / the bytes of the query's tables).
SIZE = 0.97
SIZE_STEEPNESS = 4  # so an index a quarter the size of the tables must nearly halve the time
# In a database of many other tables an index is less of a burden: the query's tables then count as
# the geometric mean of their bytes and the database's, up to this many times their own.
MOST_ROOM_IN_A_DATABASE = 2
# One column is the least that an index can hold: if that is half the table, the table is narrow.
MOST_SIZE_OF_ONE_COLUMN = 0.15
PARTIAL_OR_RARE = 0.03  # such an index serves fewer other queries than a plain B-tree
EACH_EXTENSION = 0.15  # judged, as is the rest of this part
REPEATS_A_KEY = 0.15  # an index on the columns of a unique one saves only visits to the table
A_REWRITE = 0.3  # changing an application is as much trouble as a large index
EACH_REWRITE_STEP = 0.05
UNSEEN_GAIN = 0.6  # a rewrite that gains nothing until its indexes exist rests on a forecast
EACH_SETTING = 0.05
A_STOP_GAP = 0.3  # a planner setting must be put around the query, which is as a rewrite
OVERRULING = 0.4  # and one that forces a plan can turn against it as the data change
# What a timed fix with no new index leaves is not held against it, up to this share of the time
# before and so many ms. Nobody would notice the rest go, so no index is worth building for that.
NEGLIGIBLE_SHARE = 0.02
NEGLIGIBLE_MS = 1.5
# An index is a copy of its table from so many INCLUDE columns, and this share of the bytes.
COPY_COLUMNS = 3
COPY_SHARE = 0.75
FROM_THE_MODEL = 0.03  # so that the rules' advice stands in a tie
EACH_RISK = 0.7  # a rival that is half as fast wins if it puts nothing else at risk
MOST_FOR_GUESSED_WRITES = 1.1  # where the statement's calls are not on record
OTHER_VALUES_WEIGHT = 0.6  # of the one that is served worst; those that were given have 1
IN_PLACE_THRIFT = 0.1  # of the charges: whoever blocks writers for a trial wants the fastest

# The price of an index in a workload, as shares of the time that the statements on its table
# have left. The time before would not do: one runaway statement would make every other index
# look worthless. Fitted on each benchmark as one workload ---------------------------------------

WORKLOAD_EACH_INDEX = 0.004
WORKLOAD_EACH_COLUMN = 0.001
WORKLOAD_EACH_EXTENSION = 0.02
WORKLOAD_SPACE = 2  # 1% more space must save this many percent
WORKLOAD_SPACE_ELSEWHERE = 0.02  # of the whole workload's price of space, at the least
WORKLOAD_SPACE_IN_A_BUDGET = 0.15  # of that price: whoever sets max_index_mb has the room
# The time left is capped at this many times the best known, or a poor starting set would make
# every index too dear.
WORKLOAD_MOST_LEFT = 3
WORKLOAD_FIRST_LEFT = 2  # times the best known, before there is a set
WORKLOAD_PLANNING = 0.03  # of a statement's planning time, for each index that it could use
WORKLOAD_PLANNER_WEIGHT = 0.1  # as PLANNER_WEIGHT, for statements that were never run
WORKLOAD_NOISE = 0.1  # a forecast cannot tell a smaller change from none
WORKLOAD_LOSS_AVERSION = 2  # a statement that gets slower is noticed more. Judged
# A LIMIT that walks an index, past rows of which under a fifth match, may have far to go. It is
# taken to leave this much of the time before, and more if it had looked its rows up. Judged
WORKLOAD_RARE_MATCHES = 0.2
WORKLOAD_WALK = 0.5
WORKLOAD_WALK_FOR_LOOKUP = 1.5
# Time beyond this many forecasts went to locks, triggers or functions, where no index helps.
WORKLOAD_MOST_FORECASTS = 30

# Keeping an index up to date, in ms. Judged from the cost of single inserts and updates -------

INDEX_ENTRY_MS = {"btree": 0.002, "hash": 0.002, "brin": 0.0005, "gist": 0.01, "gin": 0.02}
# For the table and for each of its indexes. Most of it is paid later, in WAL, bloat and vacuum.
LOST_HOT_UPDATE_MS = 0.1
# An index on a column that is changed far more often than searched bloats, and its writers are
# hurt in ways that no forecast shows. Only a vast saving makes up for that.
HOT_COLUMN_CHANGES_A_READ = 5
HOT_COLUMN_MS = 20

# Regressions and outcomes, from the figures of pg_stat_statements. Judged, and then checked under
# uneven load with `make benchmark-watching` ----------------------------------------------------

SLOWER = 2  # times the usual time of a call, and its usual blocks or rows
STILL_SLOWER = 1.5  # the same, for a regression to go on
BEYOND_THE_PAST = 1.5  # times the statement's worst intervals
# With the same work, a call must take this many times as long, as load alone explains less.
ON_TIME_ALONE = 10
WITH_A_NEW_PLAN = 3  # or this many, times the slowdown of the other statements
MOST_LOAD = 8  # the most that their slowdown counts for
FEELS_LOAD_MS = 1  # a shorter call mostly ends within its turn on a CPU
STANDARD_ERRORS = 3  # between two means that differ
FEW_BLOCKS_OR_ROWS = 2  # added to both sides of a ratio, so that 1 against 2 is no doubling
LEAST_ADDED_MS = 0.2  # for each call, unless the calls of an interval together lose the next
FELT_LOST_MS = 1000
LEAST_WAIT_MS = 5  # for each call, and the next for those of an interval
LEAST_WAITED_MS = 100
IN_PROPORTION = 3  # a table that grew explains up to this many times its growth in work
OTHER_TIME = 1.5  # times faster or slower after advice, with the next in blocks
OTHER_WORK = 1.3
LEAST_HARM_MS = 20  # over all the calls since
