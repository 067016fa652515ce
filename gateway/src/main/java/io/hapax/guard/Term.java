package io.hapax.guard;

import java.util.List;

/**
 * What commits work with from one look to the next.
 *
 * @param warnings for every sender: the views in doubt
 */
record Term(Ledger ledger, Owner owner, Look look, List<String> warnings) {}
