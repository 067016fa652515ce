package io.hapax.upsert.merge;

import io.netty.buffer.ByteBuf;

/** Makes one value of two, neither of which is NULL. */
interface Fold {
    void apply(Value stored, Value given, ByteBuf out);
}
