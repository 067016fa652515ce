/** Lets a worker thread read and write the streams of an event loop, with back-pressure. */
@NullMarked
package io.hapax.streams;

import org.jspecify.annotations.NullMarked;
