"""What the tools say: short, and ending in what to do next."""

from typing import Any

from certus.core.verdict.claim import ClaimKind, Outcome
from certus.core.verdict.verdict import ClaimResult, Verdict
from certus.surfaces.mcp.runs import Background
from certus.surfaces.observed import brief

Answer = dict[str, Any]
MOST_CLAIMS, MOST_DIFFERENCES, MOST_FINDINGS = 12, 3, 5


def of_run(run: Background) -> Answer:
    if run.is_running:
        return {
            "run": run.id,
            "status": "running",
            "stage": run.stage,
            "doing": list(run.tasks)[:3],
            "judged": dict(list(run.judged.items())[:MOST_CLAIMS]),
            "next": "call follow_run with this run",
        }
    if run.error:
        raise run.error
    if run.verdict:
        return of_verdict(run.verdict)
    return {
        "run": run.id,
        "status": "cancelled",
        "next": "nothing was stored; call start_run again",
    }


def _of_claim(claim: ClaimResult, verdict: Verdict) -> Answer:
    said: Answer = {"id": claim.id, "subject": brief(claim.subject, 120), "outcome": claim.outcome}
    if claim.outcome is not Outcome.PROVED and claim.reason != verdict.reason:
        said["reason"] = brief(claim.reason)
    return said | ({"grade": claim.grade} if claim.grade else {})


def of_verdict(verdict: Verdict) -> Answer:
    differences = [
        {"snippet": brief(e.snippet, 600), "base": brief(e.base), "head": brief(e.head)}
        for e in verdict.differences[:MOST_DIFFERENCES]
    ]
    findings = [brief(f"{e.kind}: {e.subject}: {e.message}") for e in verdict.findings]
    claims = [_of_claim(each, verdict) for each in verdict.gravest_first[:MOST_CLAIMS]]
    shown = len(claims) + len(differences) + len(findings[:MOST_FINDINGS])
    left = len(verdict.claims) + len(verdict.differences) + len(findings) - shown
    return {
        "run": verdict.run,
        "status": "finished",
        "verdict": verdict.verdict,
        "class": verdict.change_class,
        "reason": brief(verdict.reason, 600),
        "claims": claims,
        "differences": differences,
        "findings": findings[:MOST_FINDINGS],
        **({"more": f"{left} items are left out: certus show {verdict.run}"} if left else {}),
        "next": _next(verdict),
    }


def _next(verdict: Verdict) -> str:
    if not verdict.next_step:
        is_bare = not (verdict.differences or verdict.findings)
        return "nothing is left to do" if is_bare else "check that what is listed was meant"
    step = brief(verdict.next_step, 600)
    if verdict.again:
        step = brief(verdict.next_step.replace(verdict.again, "call start_run again"), 600)
    unproved = (e for e in verdict.claims if e.outcome is Outcome.INCONCLUSIVE and e.plan)
    if any(each.kind in (ClaimKind.FIX, ClaimKind.FEATURE) for each in unproved):
        step += "; or show it with submit_plan; or, if the class is wrong, call correct_class"
    return step
