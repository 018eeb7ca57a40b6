"""A method for each collaboration intent."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from intentd.client.base import Options, To, many
from intentd.client.reading import ReadingClient
from intentd.protocol import intents as i
from intentd.protocol.intents import Reply


class CollaborationClient(ReadingClient):
    """`to` is an `Audience`, or targets such as "bob", "role:coder", "cap:python" or "all".

    A task may also go to a new worker: "new:codex", "new:codex,claude-code" or "new:any".
    """

    def request_task(
        self,
        title: str,
        *,
        to: To,
        text: str | None = None,
        constraints: Sequence[str] = (),
        deliverables: Sequence[str] = (),
        assignment: i.Assignment | None = None,
        depends_on: Sequence[str] = (),
        follow_up_of: str | None = None,
        lease_seconds: float | None = None,
        tokens: int | None = None,
        here: bool = False,
        review: str | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.RequestTask(
            title=title,
            text=text,
            constraints=many(constraints) or None,
            deliverables=many(deliverables) or None,
            assignment=assignment,
            depends_on=many(depends_on),
            follow_up_of=follow_up_of,
            lease_seconds=lease_seconds,
            tokens=tokens,
            here=here,
            review=review,
        )
        return self.send(body, to=to, **options)

    def accept_task(
        self, task_id: str, text: str | None = None, **options: Unpack[Options]
    ) -> Reply:
        return self.send(i.AcceptTask(text=text), task_id=task_id, **options)

    def decline_task(
        self,
        task_id: str,
        text: str | None = None,
        *,
        failed: bool = False,
        **options: Unpack[Options],
    ) -> Reply:
        return self.send(i.DeclineTask(text=text, failed=failed), task_id=task_id, **options)

    def ask_clarification(
        self,
        task_id: str,
        text: str,
        *,
        blocking: bool = True,
        to: To | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.AskClarification(text=text, blocking=blocking)
        return self.send(body, task_id=task_id, to=to, **options)

    def answer_clarification(
        self, task_id: str, text: str, *, question: int | None = None, **options: Unpack[Options]
    ) -> Reply:
        body = i.AnswerClarification(text=text, question=question)
        return self.send(body, task_id=task_id, **options)

    def report_progress(
        self,
        task_id: str,
        text: str | None = None,
        *,
        percent: float | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        return self.send(i.ReportProgress(text=text, percent=percent), task_id=task_id, **options)

    def submit_result(
        self,
        task_id: str,
        text: str | None = None,
        *,
        artifacts: Sequence[str] = (),
        commit: str | None = None,
        verdict: i.Verdict | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        """`commit` is any name that git knows in the client's `folder`, such as `HEAD`."""
        if commit is not None:
            from intentd.client.project import commit_to_submit

            commit = commit_to_submit(Path(self.folder or Path.cwd()), commit, self._transport.home)
        body = i.SubmitResult(text=text, artifacts=many(artifacts), commit=commit, verdict=verdict)
        return self.send(body, task_id=task_id, **options)

    def cancel_task(
        self, task_id: str, text: str | None = None, **options: Unpack[Options]
    ) -> Reply:
        return self.send(i.CancelTask(text=text), task_id=task_id, **options)

    def reassign_task(
        self,
        task_id: str,
        text: str | None = None,
        *,
        to: To,
        tokens: int | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        return self.send(
            i.ReassignTask(text=text, tokens=tokens), task_id=task_id, to=to, **options
        )

    def drop_dependency(
        self, task_id: str, dependency: str, text: str | None = None, **options: Unpack[Options]
    ) -> Reply:
        body = i.DropDependency(dependency=dependency, text=text)
        return self.send(body, task_id=task_id, **options)

    def request_approval(
        self,
        title: str,
        *,
        text: str | None = None,
        task_id: str | None = None,
        to: To | None = None,
        ttl_seconds: float | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.RequestApproval(title=title, text=text, ttl_seconds=ttl_seconds)
        return self.send(body, task_id=task_id, to=to, **options)

    def ask_question(
        self,
        *questions: str | i.Question,
        task_id: str | None = None,
        to: To | None = None,
        is_dialog: bool = False,
        blocking: bool = True,
        ttl_seconds: float | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.AskQuestion(
            questions=tuple(i.Question(text=x) if isinstance(x, str) else x for x in questions),
            is_dialog=is_dialog,
            blocking=blocking,
            ttl_seconds=ttl_seconds,
        )
        return self.send(body, task_id=task_id, to=to, **options)

    def answer_question(
        self, approval_id: str, *answers: str | Sequence[str], **options: Unpack[Options]
    ) -> Reply:
        """One answer for each question. A choice may be given by its number, or in any case."""
        asked = self.approval(approval_id)
        listed = [many(each) for each in answers]
        if len(listed) == len(asked.questions):  # or else the broker says what is wrong
            pairs = zip(asked.questions, listed, strict=True)
            listed = [tuple(map(question.choice_meant, typed)) for question, typed in pairs]
        body = i.RespondApproval(decision="approved", answers=tuple(listed), digest=asked.digest)
        return self.send(body, approval_id=approval_id, **options)

    def respond_approval(
        self,
        approval_id: str,
        decision: i.Decision,
        text: str | None = None,
        *,
        digest: str | None = None,
        grant: i.GrantScope | None = None,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.RespondApproval(decision=decision, text=text, digest=digest, grant=grant)
        return self.send(body, approval_id=approval_id, **options)

    def cancel_approval(
        self, approval_id: str, text: str | None = None, **options: Unpack[Options]
    ) -> Reply:
        return self.send(i.CancelApproval(text=text), approval_id=approval_id, **options)

    def send_message(
        self,
        text: str,
        *,
        to: To | None = None,
        task_id: str | None = None,
        thread_id: str | None = None,
        wake: bool = True,
        **options: Unpack[Options],
    ) -> Reply:
        body = i.SendMessage(text=text, wake=wake)
        return self.send(body, to=to, task_id=task_id, thread_id=thread_id, **options)
