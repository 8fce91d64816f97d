/*
 * The commit protocol of docs/transactions.md. point.pml and retry.pml justify treating
 * each key as one durable register, at which a prepare or revocation runs at most once.
 *
 * Bounds, set with -D. Recoveries, queries, reads and epoch changes are unbounded.
 */
#ifndef KEYS
#define KEYS 2       /* every transaction has all keys as participants */
#endif
#ifndef TXNS
#define TXNS 2       /* at most 2, as the serial orders are enumerated */
#endif
#ifndef WRITE_SKEW
#define WRITE_SKEW 0 /* 1: transaction t writes only key t, and compares the other */
#endif

/*
 * The properties:
 * - Atomicity: all keys and the coordinator's answer agree on the outcome (recordOutcome).
 * - Strict serializability: some serial order explains every observation (updateOrders).
 * - From every state, recovery alone removes all intents and votes (Quiescence).
 *
 * A message that was sent arrives any number of times, in any order, or never, so it is
 * a flag that stays set. Replies accumulate likewise. That covers any number of concurrent
 * recoveries, each arbitrarily slow. No process has to take a step, which covers a
 * coordinator that pauses, dies or never learns a result.
 */

#define bit(n)           (1 << (n))
#define contains(set, n) (((set) & bit(n)) != 0)
#define ALL_KEYS         (bit(KEYS) - 1)

/* The result of a prepare or revocation, as in its dedup record. */
#define UNSENT   0
#define PENDING  1
#define ACCEPTED 2
#define REFUSED  3

/* A participant's vote. PREPARED and PINNED are intents. */
#define MISSING   0
#define PREPARED  1
#define PINNED    2
#define COMMITTED 3

/* An outcome is UNDECIDED, COMMITTED or ABORTED. */
#define UNDECIDED 0
#define ABORTED   1

/* The epoch in which a key is served, relative to the one that the coordinator noted. */
#define EARLIER 0
#define NOTED   1
#define LATER   2

/* A value identifies its writer. */
#define INITIAL    0
#define valueOf(t) ((t) + 1)

typedef Participant {
	byte prepare = PENDING;
	byte revocation;
	byte vote;
	byte epoch;
	bool fenced          /* in memory: lost when the epoch changes */
}

typedef Txn {
	Participant at[KEYS];
	bool answered;
	bool commitSent;
	bool abortSent;
	byte pinAcks;        /* the keys that answered OpPinVote with an intent */
	byte commitAcks;     /* the keys at which OpCommit is durable */
	bool dropAllowed;    /* an answer to OpQueryVote lets non-anchors drop what they have */
	bool started;        /* for the checks only */
	byte outcome         /* for the checks only */
}

Txn txns[TXNS];
byte values[KEYS];
bool quiescent;
hidden byte i, j, readIndex;

#define txn             txns[t]
#define other(t)        (1 - (t))
#define writes(t, k)    (!WRITE_SKEW || (t) == (k))
/* Anchors: one written and one compared key with WRITE_SKEW, otherwise different keys. */
#define anchor          (WRITE_SKEW -> 0 : t)
#define hasIntent(t, k) ((t) < TXNS && (txns[(t) % TXNS].at[k].vote == PREPARED || txns[(t) % TXNS].at[k].vote == PINNED))
#define hasWriteIntent(t, k) (hasIntent(t, k) && writes(t, k))

/* The rules that a planted bug can break. The last branch is the protocol. */

#ifdef COMMIT_DROPS_VOTE
#define voteAfterCommit MISSING
#else
#define voteAfterCommit COMMITTED
#endif

#ifdef RELEASE_EARLY
#define mayRelease (txn.commitAcks != 0)
#else
#define mayRelease (txn.commitAcks == ALL_KEYS)
#endif

#ifdef SKIP_FENCE
#define isFenced(k) false
#else
#define isFenced(k) txn.at[k].fenced
#endif

#ifdef PREPARE_IN_LATER_EPOCH
#define isPrepareEpoch(k) (txn.at[k].epoch >= NOTED)
#else
#define isPrepareEpoch(k) (txn.at[k].epoch == NOTED)
#endif

/* This applies to OpPinVote and OpQueryVote. */
#ifdef QUERY_IN_EARLIER_EPOCH
#define isQueryEpoch(k) true
#else
#define isQueryEpoch(k) (txn.at[k].epoch >= NOTED)
#endif

#ifdef SKIP_COMPARE_LOCK
#define isLocked(k) hasWriteIntent(other(t), k)
#else
#define isLocked(k) hasIntent(other(t), k)
#endif

/* An intent without a write does not block reads. */
#ifdef READ_IGNORES_INTENT
#define isReadable(k) true
#else
#define isReadable(k) (!hasWriteIntent(0, k) && !hasWriteIntent(1, k))
#endif

/* A missing vote refuses a revocation, as recovery may have committed and released it. */
#if defined(REVOKE_IGNORES_PIN)
#define isRevocable(k) hasIntent(t, k)
#elif defined(REVOKE_MISSING_VOTE)
#define isRevocable(k) (txn.at[k].vote == PREPARED || txn.at[k].vote == MISSING)
#else
#define isRevocable(k) (txn.at[k].vote == PREPARED)
#endif

#ifdef COMMIT_WHILE_REVOKING
#define isUnrevoked(k) (txn.at[k].revocation != ACCEPTED)
#else
#define isUnrevoked(k) (txn.at[k].revocation == UNSENT || txn.at[k].revocation == REFUSED)
#endif

#ifdef DROP_VOTE_EARLY
#define mayDropVote (txn.dropAllowed || contains(txn.commitAcks, anchor))
#else
#define mayDropVote txn.dropAllowed
#endif

/* A recovery that finds both a committed and a missing vote must commit. */
#ifdef PREFER_ABORT
#define recoveryCommits (txn.commitSent && !txn.abortSent)
#else
#define recoveryCommits txn.commitSent
#endif

/*
 * The checks. The serial orders of up to two transactions are bits. possibleOrders has
 * those that may have taken effect by now, given all answers and reads so far.
 */
#define EMPTY_ORDER   1
#define only(t)       bit(1 + (t))
#define bothFrom(t)   bit(3 + (t)) /* t, then the other */
#define containing(t) (only(t) | bothFrom(0) | bothFrom(1))
#define hasStarted(t) ((t) < TXNS && txns[(t) % TXNS].started)

#define ordersWithInitial(k)  (EMPTY_ORDER | (writes(0, k) -> 0 : only(0)) | (writes(1, k) -> 0 : only(1)))
#define ordersWithWrite(t, k) (only(t) | bothFrom(other(t)) | (writes(other(t), k) -> 0 : bothFrom(t)))
#define ordersWithValue(k)    (values[k] == INITIAL -> ordersWithInitial(k) : ordersWithWrite(values[k] - 1, k))

byte possibleOrders = EMPTY_ORDER;
byte excludedOrders; /* those that contradict what a transaction read, or its abort */

#define extendOrder(from, t, to) \
	possibleOrders = possibleOrders | ((possibleOrders & (from)) && hasStarted(t) -> (to) : 0)

/* After an observation, a transaction that has started may take effect at any time. */
inline updateOrders() {
	extendOrder(EMPTY_ORDER, 0, only(0));
	extendOrder(EMPTY_ORDER, 1, only(1));
	extendOrder(only(0), 1, bothFrom(0));
	extendOrder(only(1), 0, bothFrom(1));
	possibleOrders = possibleOrders & ~excludedOrders;
	assert(possibleOrders != 0)
}

/* A prepare returns the key's value, or checks a condition on it. */
inline recordPrepareRead(k) {
	txn.started = true;
	if
	:: values[k] != INITIAL -> excludedOrders = excludedOrders | only(t) | bothFrom(t)
	:: else
	fi;
	if
	:: values[k] != (writes(other(t), k) -> valueOf(other(t)) : INITIAL) ->
		excludedOrders = excludedOrders | bothFrom(other(t))
	:: else
	fi;
	updateOrders()
}

inline recordOutcome(observed) {
	assert(txn.outcome == UNDECIDED || txn.outcome == observed);
	txn.outcome = observed
}

/* Follows every step that changes a value or an intent. A read can only remove orders. */
inline readKeys() {
	for (readIndex : 0 .. KEYS - 1) {
		if
		:: isReadable(readIndex) ->
			possibleOrders = possibleOrders & ordersWithValue(readIndex);
			updateOrders()
		:: else
		fi
	}
	skip
}

/* The operations at the owner of key k. */

/* The epoch and the fence matter only to a pending prepare, so this merges equivalent states. */
inline finishPrepare(k, result) {
	txn.at[k].prepare = result;
	txn.at[k].epoch = LATER;
	txn.at[k].fenced = false
}

inline fencePrepare(k) {
	txn.at[k].fenced = (txn.at[k].prepare == PENDING)
}

inline changeEpoch(k) {
	txn.at[k].epoch++;
	txn.at[k].fenced = false
}

inline commitIntent(k) {
	if
	:: hasIntent(t, k) ->
		recordOutcome(COMMITTED);
		values[k] = (writes(t, k) -> valueOf(t) : values[k]);
		txn.at[k].vote = voteAfterCommit;
		readKeys()
	:: else
	fi;
	txn.commitAcks = txn.commitAcks | bit(k)
}

inline abortIntent(k) {
	if
	:: hasIntent(t, k) ->
		recordOutcome(ABORTED);
		txn.at[k].vote = MISSING;
		readKeys()
	:: else
	fi
}

inline releaseVote(k) {
	txn.at[k].vote = (txn.at[k].vote == COMMITTED -> MISSING : txn.at[k].vote)
}

/* Includes what recovery does with the reply. It may decide before it has all replies. */
inline pinVote(k) {
	if
	:: txn.at[k].vote == MISSING ->
		fencePrepare(k);
		txn.abortSent = true
	:: txn.at[k].vote == COMMITTED -> txn.commitSent = true
	:: else ->
		txn.at[k].vote = PINNED;
		txn.pinAcks = txn.pinAcks | bit(k);
		txn.commitSent = txn.commitSent || txn.pinAcks == ALL_KEYS
	fi
}

inline queryAnchor() {
	if
	:: txn.at[anchor].vote == MISSING ->
		fencePrepare(anchor);
		txn.dropAllowed = true
	:: else
	fi
}

inline handleQueryReply(k) {
	if
	:: txn.dropAllowed -> abortIntent(k)
	:: else
	fi;
	if
	:: mayDropVote -> releaseVote(k)
	:: else
	fi
}

inline revokeVote(k) {
	if
	:: isRevocable(k) ->
		txn.at[k].revocation = ACCEPTED;
		abortIntent(k)
	:: else -> txn.at[k].revocation = REFUSED
	fi
}

#define self txn.at[key]

/* What the owners of one key do for transaction t. */
proctype Owner(byte t; byte key) provided (!quiescent) {
end:
	do
	:: d_step {
		self.prepare == PENDING && isPrepareEpoch(key) && !isFenced(key) && !isLocked(key) ->
		finishPrepare(key, ACCEPTED);
		self.vote = PREPARED;
		recordPrepareRead(key);
		readKeys()
	}
	/* A no needs no reason, which covers failed conditions and fences of other transactions. */
	:: d_step { self.prepare == PENDING -> finishPrepare(key, REFUSED); recordOutcome(ABORTED) }
	:: d_step { self.epoch < LATER -> changeEpoch(key) }
	:: d_step { self.fenced && self.epoch != NOTED -> self.fenced = false } /* any other epoch change */
	:: d_step { self.revocation == PENDING -> revokeVote(key) }
	:: d_step { txn.commitSent -> commitIntent(key) }
	:: d_step { txn.abortSent && hasIntent(t, key) -> abortIntent(key) }
	:: d_step { mayRelease && self.vote == COMMITTED -> releaseVote(key) }
	/* Each data replica drops votes on its own, so the next owner may still have one. */
	:: d_step { self.vote == MISSING && txn.commitAcks == ALL_KEYS -> self.vote = COMMITTED }
	/* A recovery or query can start as soon as there is an intent, and outlive it. */
	:: d_step { txn.at[anchor].prepare == ACCEPTED && isQueryEpoch(key) -> pinVote(key) }
	:: d_step { key != anchor && self.prepare == ACCEPTED && isQueryEpoch(anchor) -> queryAnchor() }
	:: d_step { key != anchor && self.vote != MISSING && mayDropVote -> handleQueryReply(key) }
#ifdef FORGET_PIN
	:: d_step { self.vote == PINNED -> self.vote = PREPARED }
#endif
	od
}

#define forAnyKey(predicate)  (predicate(0) || predicate(1) || predicate(KEYS - 1))
#define forAllKeys(predicate) (predicate(0) && predicate(1) && predicate(KEYS - 1))
#define allowsCommit(k) (txn.at[k].prepare == ACCEPTED && isUnrevoked(k))
#define forcesAbort(k)  (txn.at[k].prepare == REFUSED || txn.at[k].revocation == ACCEPTED)
#define mayRevoke(k)    (!txn.answered && txn.at[k].prepare == ACCEPTED && txn.at[k].revocation == UNSENT)

#if KEYS < 2 || KEYS > 3 || TXNS > 2 || WRITE_SKEW && KEYS != TXNS
#error "KEYS must be 2 or 3, TXNS 1 or 2, and both must be 2 with WRITE_SKEW"
#endif

/* A result never changes, so the coordinator learns it in the step that acts on it. */
proctype Coordinator(byte t) provided (!quiescent) {
end:
	do
	:: d_step {
		!txn.answered && forAllKeys(allowsCommit) ->
		txn.answered = true;
		txn.commitSent = true;
		recordOutcome(COMMITTED);
		possibleOrders = possibleOrders & containing(t);
		updateOrders();
		readKeys()
	}
	:: d_step {
		!txn.answered && forAnyKey(forcesAbort) ->
		txn.answered = true;
		txn.abortSent = true;
		recordOutcome(ABORTED);
		excludedOrders = excludedOrders | containing(t);
		updateOrders()
	}
	:: d_step { mayRevoke(0) -> txn.at[0].revocation = PENDING }
	:: d_step { mayRevoke(1) -> txn.at[1].revocation = PENDING }
#if KEYS == 3
	:: d_step { mayRevoke(2) -> txn.at[2].revocation = PENDING }
#endif
	od
}

/* Every message in flight is lost, the coordinator is dead, and the noted epochs have begun. */
inline dropMessages() {
	txn.commitSent = false;
	txn.abortSent = false;
	txn.pinAcks = 0;
	txn.commitAcks = 0;
	txn.dropAllowed = false;
	txn.answered = true;
	for (j : 0 .. KEYS - 1) {
		finishPrepare(j, REFUSED);
		txn.at[j].revocation = UNSENT
	}
}

inline recoverAtAnchor() {
	for (j : 0 .. KEYS - 1) { pinVote(j) }
	for (j : 0 .. KEYS - 1) {
		if
		:: recoveryCommits -> commitIntent(j)
		:: else -> assert(txn.abortSent); abortIntent(j)
		fi
	}
	for (j : 0 .. KEYS - 1) {
		if
		:: mayRelease -> releaseVote(j)
		:: else
		fi
	}
}

/* Can end a run in any state. One round of recovery must then leave nothing. */
proctype Quiescence() {
	byte t;
	d_step {
		quiescent = true;
		for (t : 0 .. TXNS - 1) {
			dropMessages();
			if
			:: txn.at[anchor].vote != MISSING -> recoverAtAnchor()
			:: else
			fi;
			for (i : 0 .. KEYS - 1) {
				if
				:: i != anchor && txn.at[i].vote != MISSING -> queryAnchor(); handleQueryReply(i)
				:: else
				fi;
				assert(txn.at[i].vote == MISSING)
			}
		}
		skip
	}
}

init {
	byte t, key;
	atomic {
		for (t : 0 .. TXNS - 1) {
			for (key : 0 .. KEYS - 1) { run Owner(t, key) }
			run Coordinator(t)
		}
		run Quiescence()
	}
}
