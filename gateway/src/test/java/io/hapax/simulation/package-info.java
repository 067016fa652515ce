/**
 * Runs the production guard, with a real dictionary, against a model of ClickHouse. One seed decides the faults, the
 * requests and the order of all threads. {@link io.hapax.simulation.Simulation} is the place to start reading.
 */
package io.hapax.simulation;
