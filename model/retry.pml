/*
 * One write that a router retries through lost responses, duplicates, view changes
 * and restarts. point.pml justifies treating the data replicas as one store.
 *
 * Bounds, set with -D. Restarts and owner sessions are unbounded.
 */
#ifndef OWNERS
#define OWNERS 2   /* peers that may own the key */
#endif
#ifndef EPOCHS
#define EPOCHS 2
#endif
#ifndef ATTEMPTS
#define ATTEMPTS 4 /* writes and outcome queries; at most 7, as sets of them are bytes */
#endif

/*
 * The property: the write takes effect at most once. A success is only ever
 * reported from a commit or its dedup record, so that response needs no check.
 *
 * An attempt reaches its owner any number of times, in any order, or never.
 * The router accepts only the response to its latest attempt, so others are not kept.
 *
 * A write carries its owner's boot ID, and those never repeat. So the model keeps
 * no IDs, only the set of writes that carry each owner's current one.
 */

#define NONE        0
#define bit(n)           (1 << (n))
#define contains(set, n) (((set) & bit(n)) != 0)

typedef Attempt {
	byte epoch;
	byte queriedSeq       /* the write that an outcome query refers to; NONE for a write */
}

typedef Owner {
	byte epoch;
	byte syncedEpoch;
	byte epochAtBoot;
	bool serving;
	byte admitted;   /* the highest sequence number; lost on restart */
	byte currentBootWrites;   /* the writes that carry its current boot ID */
	byte queued
}

Attempt attempts[ATTEMPTS + 1];
byte latest;
byte lastWrite;
bool mayWrite = true; /* the router knows that lastWrite had no effect */

Owner owners[OWNERS];
byte ownerOf[EPOCHS + 1];
byte lastDecided = 1;
byte lastRepaired;    /* the only epoch in which records can still be committed */

byte pending;         /* the write that is on some disks and not committed */
byte committed;       /* the write that has a dedup record on every data replica */

#define self    owners[me]
#define attempt attempts[seq]

/* The rules that a planted bug can break. The last branch is the protocol. */

#ifdef ACCEPT_LATE_DUPLICATE
#define isNewSeq true
#else
#define isNewSeq (seq > self.admitted)
#endif

#ifdef ACCEPT_OLD_EPOCH
#define isCurrentEpoch true
#else
#define isCurrentEpoch (attempt.epoch == self.epoch)
#endif

#ifdef RUN_CANCELLED
#define cancelled 0
#else
#define cancelled bit(attempt.queriedSeq)
#endif

/* An owner that restarts forgets what it executed and what it rejected. */
#ifdef IGNORE_BOOT
#define isCurrentBoot true
#else
#define isCurrentBoot (attempt.queriedSeq != NONE || contains(self.currentBootWrites, seq))
#endif

inline commitPending() {
	if
	:: pending != NONE ->
		assert(committed == NONE);
		committed = pending;
		pending = NONE
	:: else
	fi
}

/* A rejected write had no effect. A rejected outcome query says nothing about its write. */
inline rejectAttempt() {
	mayWrite = mayWrite || seq == latest && attempt.queriedSeq == NONE
}

/* The answer follows a Barrier, which commits what came before it. */
inline queryOutcome() {
	commitPending();
	mayWrite = mayWrite || seq == latest && committed != attempt.queriedSeq
}

inline dispatchAttempt() {
	if
	:: !isCurrentEpoch || self.epoch == NONE || ownerOf[self.epoch] != me -> rejectAttempt()
	:: else ->
		if
		:: self.queued = self.queued | bit(seq) /* waiting for a repair or for capacity */
		:: self.serving && self.epoch < lastRepaired /* stale owner: the data replicas reject it */
		:: self.serving && self.epoch == lastRepaired && attempt.queriedSeq != NONE -> queryOutcome()
		:: self.serving && self.epoch == lastRepaired && attempt.queriedSeq == NONE ->
			commitPending();
			pending = seq
		fi
	fi
}

inline receiveAttempt() {
	if
	:: isCurrentBoot && isNewSeq ->
		self.admitted = seq;
		self.queued = self.queued & ~cancelled;
		dispatchAttempt()
	:: else /* StatusInDoubt, which the router treats like a timeout */
	fi
}

/* A dedup record is kept or undone together with its write. */
inline repairPending() {
	if
	:: commitPending()
	:: pending = NONE
	fi;
	lastRepaired = self.epoch;
	self.syncedEpoch = self.epoch;
	self.serving = true
}

inline crashAndRestart() {
	if
	:: self.syncedEpoch = self.epoch
	:: self.epoch = self.syncedEpoch
	fi;
	self.epochAtBoot = self.epoch;
	self.serving = false;
	self.admitted = 0;
	self.currentBootWrites = 0;
	self.queued = 0
}

proctype Peer(byte me) {
	byte seq;
end:
	do
	:: atomic {
		latest > 0 ->
		select(seq : 1 .. latest);
		if
		:: ownerOf[attempt.epoch] == me -> receiveAttempt()
		:: contains(self.queued, seq) ->
			self.queued = self.queued & ~bit(seq);
			if
			:: dispatchAttempt()
			:: rejectAttempt()
			fi
		:: else
		fi;
		seq = 0
	}
	:: atomic { self.epoch < lastDecided -> self.epoch++; self.serving = false }
	:: atomic {
		!self.serving && ownerOf[self.epoch] == me &&
			self.epoch > self.epochAtBoot && self.epoch >= lastRepaired -> repairPending()
	}
	:: atomic { self.serving && self.epoch == lastRepaired -> commitPending() }
	:: self.serving = false /* the owner session ends */
	:: atomic { crashAndRestart() }
	od
}

/*
 * The router may time out at any point, and its view may be stale. So may the boot
 * ID that it knows, which is equivalent to a write that never arrives.
 */
proctype Router() {
	byte epoch = 1;
end:
	do
	:: atomic {
		latest < ATTEMPTS ->
		select(epoch : epoch .. lastDecided);
		latest++;
		attempts[latest].epoch = epoch;
		if
		:: mayWrite ->
			lastWrite = latest;
			owners[ownerOf[epoch]].currentBootWrites = owners[ownerOf[epoch]].currentBootWrites | bit(latest)
		:: lastWrite != NONE -> attempts[latest].queriedSeq = lastWrite
		fi;
		mayWrite = false
	}
	od
}

init {
	byte i;
	atomic {
		for (i : 0 .. OWNERS - 1) { run Peer(i) }
		run Router();
		i = 0
	}
end:
	do
	:: atomic {
		lastDecided < EPOCHS ->
		select(i : 0 .. OWNERS - 1);
		lastDecided++;
		ownerOf[lastDecided] = i;
		i = 0
	}
	od
}
