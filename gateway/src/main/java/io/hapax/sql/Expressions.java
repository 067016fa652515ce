package io.hapax.sql;

/**
 * Steps through a query or an expression without parsing it. ClickHouse reserves no words, so {@code format} is a
 * clause after a finished operand and a column where one is expected; this keeps track of which place the token is in.
 */
final class Expressions {
    /** Words that stand where an operand is expected and still leave one to come. */
    private static final String[] PREFIXES =
            "SELECT DISTINCT WITH RECURSIVE FROM NOT LIKE ILIKE IN BETWEEN CASE WHEN INTERVAL".split(" ", -1);

    /** Further words that call for an operand when they follow one. */
    private static final String[] INFIXES = ("AS JOIN ON USING WHERE PREWHERE HAVING QUALIFY BY LIMIT OFFSET SETTINGS"
                    + " WINDOW OVER AND OR XOR DIV MOD REGEXP ESCAPE ZONE THEN ELSE EXCEPT APPLY REPLACE TO STEP"
                    + " STALENESS")
            .split(" ", -1);

    /** Words after which a column may follow what looks like a finished operand, as in {@code TOP 1 format}. */
    private static final String[] SELECT_MODIFIERS = {"TOP", "ON", "ALL"};

    private final Tokenizer tokens;
    private int depth;
    private boolean expectsOperand = true;
    private boolean inModifiedSelectList;

    Expressions(Tokenizer tokens) {
        this.tokens = tokens;
    }

    /** Whether the token starts PARALLEL WITH, and is not a column of that name before WITH TOTALS or the like. */
    static boolean isParallelWith(Tokenizer tokens) {
        if (!tokens.is("PARALLEL")) {
            return false;
        }
        Tokenizer with = tokens.peek();
        return with.is("WITH") && !with.peek().isAny("TOTALS", "ROLLUP", "CUBE", "FILL", "TIES");
    }

    static boolean isInsertInto(Tokenizer tokens) {
        return tokens.is("INSERT") && tokens.peek().is("INTO");
    }

    /** Moves past the token, and past all that it encloses if it is a bracket. */
    static void skipGroup(Tokenizer tokens) {
        Expressions walk = new Expressions(tokens);
        do {
            walk.step();
        } while (walk.isNested() && tokens.hasToken());
    }

    boolean isNested() {
        return depth > 0;
    }

    boolean isAtStrayBracket() {
        return depth == 0 && closes();
    }

    /** Whether a keyword here is certain to start a clause of the outermost query. */
    boolean isAtClause() {
        return depth == 0 && !expectsOperand && !inModifiedSelectList;
    }

    void step() {
        if (tokens.is('(') || tokens.is('[') || tokens.is('{')) {
            depth++;
        } else if (closes()) {
            depth--;
            expectsOperand = false;
        } else if (depth == 0) {
            if (tokens.is("FROM") && !expectsOperand) {
                inModifiedSelectList = false;
            } else if (tokens.isAny("SELECT", "DISTINCT") && tokens.peek().isAny(SELECT_MODIFIERS)) {
                inModifiedSelectList = true;
            }
            expectsOperand = callsForOperand();
        }
        tokens.next();
    }

    private boolean closes() {
        return tokens.is(')') || tokens.is(']') || tokens.is('}');
    }

    private boolean callsForOperand() {
        if (tokens.token() == Token.SYMBOL) {
            return !(expectsOperand && tokens.is('*'));
        }
        return tokens.isAny(PREFIXES) || (!expectsOperand && tokens.isAny(INFIXES));
    }
}
