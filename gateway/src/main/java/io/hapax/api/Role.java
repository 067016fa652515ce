package io.hapax.api;

/** What a gateway is to do about a table. A lease decides it, and no promise depends on its deciding well. */
public enum Role {
    /** Takes the table over and writes it. */
    OWNER,
    /** Follows the owner's dictionary. */
    HEIR,
    /** Holds nothing in memory. */
    BYSTANDER
}
