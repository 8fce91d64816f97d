// The JSON types that the pages receive. Only the type checker reads this file.

/** @typedef {{from: string, to: string}} Arc */
/** @typedef {{point: string, peer: string}} Position */
/** @typedef {{arc: Arc, holders: string[], learners: string[], awaited: string[]}} RingArc */
/** @typedef {{point: string, owner: string, holders: string[], hops: number, path: Position[]}} Lookup */

/**
 * @typedef {object} Peer
 * @property {string} peer
 * @property {string} id
 * @property {string[]} addrs
 * @property {number} weight
 * @property {string[] | null} positions
 * @property {number} keys_owned
 * @property {number} keys_held
 * @property {number} bytes_held
 * @property {number} share_held
 * @property {number} requests
 * @property {string} state
 */

/** @typedef {{to: string[], done: number, waiting?: string}} Transfer */
/** @typedef {{predecessor: Position, successors: Position[] | null, fingers: Position[], transfers: Transfer[]}} Links */
/** @typedef {Peer & Links} Status */

/** @typedef {{peer: string, addrs: string[], since: string, cause: string}} MissingPeer */
/** @typedef {{peer: string, between: [string, string][]}} Relay */

/**
 * @typedef {object} Ring
 * @property {Peer[]} peers
 * @property {string[]} unreachable
 * @property {number} copies
 * @property {RingArc[]} arcs
 * @property {boolean} settled
 * @property {string} [waiting]
 * @property {boolean} degraded
 * @property {MissingPeer[]} missing
 * @property {Relay[]} relays
 * @property {number} keys
 * @property {boolean} keys_exact
 * @property {string[]} advice
 */

/** @typedef {{self: string, ring: Ring, shares: number[], demo: boolean, down: string[]}} Overview */

/** @typedef {{name: string, weight: number, before: number, after: number, over_mean: number, removed?: boolean}} Load */
/** @typedef {{at: number, server: number, moved?: boolean}} Marker */

/**
 * @typedef {object} PlanResult
 * @property {number} keys
 * @property {number} copies
 * @property {number} moved
 * @property {number} moved_fraction
 * @property {number} ideal_fraction
 * @property {number} max_over_mean
 * @property {Load[]} servers
 * @property {boolean} [unsettled]
 */

/** @typedef {{result: PlanResult, max_arc_load: number, modulo_moved: number, points: Marker[], dots: Marker[]}} Plan */

export {};
