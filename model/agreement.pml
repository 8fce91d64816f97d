/*
 * Choosing the view that follows one epoch at one point: single-decree Paxos
 * among that epoch's voters, with crashes that lose whatever was not synced.
 *
 * Bounds, set with -D. Crashes are unbounded.
 */
#ifndef VOTERS
#define VOTERS 3
#endif
#ifndef BALLOTS
#define BALLOTS 3 /* each has its own proposer, which proposes a different view */
#endif

/*
 * The property: no two ballots decide different views.
 *
 * There are no channels. What was sent stays readable, and the receiver acts
 * on it at any later time or never. A proposer that crashes just stops, and so
 * does a voter that learns the decision.
 */

#define NONE     0
#define MAJORITY (VOTERS / 2 + 1)

typedef VoterState {
	byte promised;
	byte voted        /* the ballot of its latest vote */
}

typedef Ballot {
	bool promisedBy[VOTERS];
	byte priorVote[VOTERS]; /* what each promise reported */
	byte view;                   /* the value that the voters are asked to accept */
	bool votedBy[VOTERS];
	byte votes
}

VoterState memory[VOTERS];
VoterState disk[VOTERS];
Ballot ballots[BALLOTS + 1];
byte decided = NONE;

#define promisedBallot ballots[memory[me].promised]
#define votedBallot    ballots[memory[me].voted]

/* A promise that arrives after the proposal is of no use, so it is not kept. */
inline sendPromise() {
	if
	:: memory[me].promised > memory[me].voted && promisedBallot.view == NONE ->
		promisedBallot.promisedBy[me] = true;
		promisedBallot.priorVote[me] = memory[me].voted
	:: else
	fi
}

inline sendVote() {
	if
	:: memory[me].voted != NONE && !votedBallot.votedBy[me] ->
		votedBallot.votedBy[me] = true;
		votedBallot.votes++
	:: else
	fi;
	if
	:: votedBallot.votes >= MAJORITY ->
		assert(decided == NONE || decided == votedBallot.view);
		decided = votedBallot.view
	:: else
	fi
}

inline syncAndReply() {
#ifndef FORGET_PROMISE
	disk[me].promised = memory[me].promised;
#endif
#ifndef FORGET_VOTE
	disk[me].voted = memory[me].voted;
#endif
	sendPromise();
	sendVote()
}

inline crashAndRestart() {
	memory[me].promised = disk[me].promised;
	memory[me].voted = disk[me].voted
}

proctype Voter(byte me) {
	byte ballot;
	do
	:: atomic {
		select(ballot : 1 .. BALLOTS);
		if
		:: ballot > memory[me].promised ->
			memory[me].promised = ballot
		:: ballot >= memory[me].promised && ballots[ballot].view != NONE ->
			memory[me].promised = ballot;
			memory[me].voted = ballot
		:: else
		fi;
		ballot = NONE
	}
	:: d_step { syncAndReply() }
	:: d_step { crashAndRestart() }
	od
}

proctype Proposer(byte ballot) {
	byte voter, promises, latestVote;
	do
	:: atomic {
		ballots[ballot].view == NONE ->
		for (voter : 0 .. VOTERS - 1) {
			if
			:: ballots[ballot].promisedBy[voter] ->
				promises++;
				if
				:: ballots[ballot].priorVote[voter] > latestVote ->
					latestVote = ballots[ballot].priorVote[voter]
				:: else
				fi
			:: true /* no promise received */
			fi
		}
		if
		:: promises >= MAJORITY ->
			ballots[ballot].view = (latestVote == NONE -> ballot : ballots[latestVote].view);
			/* Dropping the used promises merges states that differ only in them. */
			for (voter : 0 .. VOTERS - 1) {
				ballots[ballot].promisedBy[voter] = false;
				ballots[ballot].priorVote[voter] = NONE
			}
		:: else
		fi;
		voter = 0;
		promises = 0;
		latestVote = NONE
	}
	od
}

init {
	byte i;
	atomic {
		for (i : 0 .. VOTERS - 1) { run Voter(i) }
		for (i : 1 .. BALLOTS) { run Proposer(i) }
	}
}
