import subprocess
import sys

import pytest

from profiles.policy.sql import LONGEST_SQL, drops_data, is_read_only
from tests.support.commands import environment

READS = [
    "SELECT 1",
    "select * from orders where note = 'delete; drop table t' limit 5;",
    "SELECT 1; SELECT 2",
    "-- what's new\nSELECT count(*), max(created), now() FROM t /* update */",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT * FROM n",
    "(SELECT a FROM t) UNION (SELECT a FROM u)",
    "SELECT data->>'a', jsonb_build_object('a', 1), x::int FROM t WHERE n ILIKE $1",
    "SELECT date_trunc('day', at), string_agg(n, ','), to_char(at, 'YYYY') FROM t GROUP BY 1",
    "SELECT row_number() OVER (PARTITION BY a ORDER BY b), coalesce(a, 0), replace(a, 'b', '')",
    "SELECT `name`, IFNULL(a, 0), DATE_FORMAT(at, '%Y') FROM `orders` LIMIT 1, 2",
    "SELECT TOP 5 [name] FROM dbo.orders",
    "SELECT strftime('%Y', at), updated_at, deleted FROM t",
    'SELECT "update" FROM t',
    "SELECT date(max(a.at)) FROM a" + " LEFT JOIN b ON b.a = a.id AND b.n IN (1, 2)" * 40,
    "VALUES (1), (2)",
    "EXPLAIN SELECT 1",
    "EXPLAIN (ANALYZE, FORMAT JSON) SELECT 1",
    "EXPLAIN QUERY PLAN SELECT 1",
    "SHOW TABLES LIKE 'a%'",
    "SHOW CREATE TABLE orders",
    "DESCRIBE orders",
    "PRAGMA table_info(orders)",
]
WRITES = [
    "",
    ";",
    "-- nothing",
    "SELEC 1",
    "SELECT FROM WHERE (",
    "UPDATE t SET a = 1",
    "REPLACE INTO t VALUES (1)",
    "SELECT 1; DELETE FROM t",
    "SELECT 1; COMMIT",
    "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
    "WITH a AS (SELECT 1) UPDATE t SET a = 1",
    "SELECT * INTO copy FROM t",
    "SELECT * FROM t INTO OUTFILE '/tmp/t'",
    "SELECT * FROM t FOR UPDATE",
    "SELECT * FROM (SELECT * FROM t FOR SHARE) x",
    "SELECT * FROM t WITH (XLOCK)",
    "EXPLAIN ANALYZE DELETE FROM t",
    "EXPLAIN (ANALYZE) UPDATE t SET a = 1",
    "EXPLAIN ANALYZE SELECT setval('s', 1)",
    "EXPLAIN SELECT 1; DROP TABLE t",
    "SELECT pg_terminate_backend(1)",
    'SELECT "pg_terminate_backend"(1)',
    "SELECT * FROM dblink('db', 'DELETE FROM t') AS x(a int)",
    "SELECT 1 WHERE EXISTS (SELECT billing.make_refund(7))",
    "SELECT billing.total(7)",
    "SELECT nextval('s')",
    "SELECT NEXT VALUE FOR s",
    "SELECT set_config('role', 'admin', false)",
    "SELECT query_to_xml('DELETE FROM t', true, true, '')",
    "SELECT load_extension('x')",
    "SELECT pg_sleep(100)",
    "SELECT SLEEP(100)",
    "SELECT GET_LOCK('a', 1)",
    "CALL tidy()",
    "DO $$ BEGIN DELETE FROM t; END $$",
    "SET ROLE admin",
    "COPY t TO PROGRAM 'sh'",
    "VACUUM",
    "ATTACH 'x.db' AS x",
    "PRAGMA writable_schema = ON",
    "SHOW TABLES; DELETE FROM t",
    "SHOW x DELETE FROM t",
    "SELECT 1 SHUTDOWN",
    # One database sees a string or a comment where another sees code.
    r"SELECT '\'; DELETE FROM t; --'",
    r"SELECT '\'; DELETE FROM t; SELECT '",
    r"SELECT 'a\'', 1; DELETE FROM t; -- '",
    r"SELECT '\', pg_terminate_backend(1) --'",
    "SELECT 1 # 2; DELETE FROM t",
    "SELECT 1 --1; DELETE FROM t",
    "SELECT 1 /* /* */ ; DELETE FROM t; -- */",
    "SELECT 1 -- a\r; DELETE FROM t",
    "SELECT 1 /*! ; DELETE FROM t */",
    "SELECT $a$; DELETE FROM t; SELECT $a$",
    "SELECT " + "(" * 2000 + "1" + ")" * 2000,
    "SELECT 1 FROM a" + " JOIN b" * 40,
    "SELECT " + "ARRAY[" * 40 + "1" + "]" * 40,
    "SELECT " + "a," * 2000 + "1",
    "SELECT 1" + " " * LONGEST_SQL,
]


def short(text):
    return ascii(text[:50])


@pytest.mark.parametrize("text", READS, ids=short)
def test_sql_that_only_reads(text):
    assert is_read_only(text)
    assert not drops_data(text)


@pytest.mark.parametrize("text", WRITES, ids=short)
def test_sql_that_may_write(text):
    assert not is_read_only(text)


@pytest.mark.parametrize(
    ("text", "drops"),
    [
        ("drop table if exists t cascade", True),
        ("BEGIN; DROP/**/SCHEMA public; COMMIT", True),
        ("DROP DATABASE `shop`", True),
        ("SELECT 1; TRUNCATE a, b", True),
        ("TRUNCATE TABLE t", True),
        ("/*!40000 DROP TABLE t */", True),
        ("DO $$ BEGIN DROP TABLE t; END $$", True),
        ("EXEC('DROP TABLE t')", True),
        ("DROP TABLE t; SELECT 'left open", True),
        ("SELECT 1;" * 3000 + "DROP TABLE t", True),
        ("DROP INDEX i", False),
        ("ALTER TABLE t DROP CONSTRAINT c", False),
        ("SELECT TRUNCATE(price, 2) FROM t -- drop table t", False),
        ("INSERT INTO log VALUES ('DROP TABLE t')", False),
    ],
    ids=lambda value: short(str(value)),
)
def test_sql_that_drops_data(text, drops):
    assert drops_data(text) is drops


AN_ORDINARY_CALL = """
import sys

from profiles.policy.starter import STARTER_RULES
from tests.profiles.policy.judging import PUT, call, rule, under

access = under(*STARTER_RULES, rule(when={"commands": "git push -f"}))
print(call(access, PUT, query="a backdrop", path="a.md").effect)
print(*{"sqlglot", "tree_sitter"} & set(sys.modules))
"""


def test_an_ordinary_call_loads_no_parser():
    command = [sys.executable, "-c", AN_ORDINARY_CALL]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("allow\n\n", "")
