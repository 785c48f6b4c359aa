"""Comparing methods on a database."""

from texcore.studies.comparison import Comparison
from texcore.studies.grids import Candidate
from texcore_worker.assignment import Assignment, Plan, json_result


def plan(assignment: Assignment) -> Plan:
    request, resources = assignment.job.request, assignment.resources
    methods = request["methods"] and [Candidate.parse(m) if isinstance(m, dict) else m for m in request["methods"]]
    references = resources.loader.references(assignment.snapshot()[1])
    comparison = Comparison(
        request["protocol"],
        request["params"],
        methods,
        references,
        request["seed"],
        resources.weights,
        resources.features,
    )
    comparison.check()
    return Plan(comparison.stages(), json_result)
