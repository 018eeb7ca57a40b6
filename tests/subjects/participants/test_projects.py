def test_a_project_is_the_same_in_any_case(story):
    ann, bob = story.join("ann", project="Shop"), story.join("bob", "coder", project="SHOP ")
    task = ann.request_task("Fix it", to="role:coder").task_id
    assert bob.me().project == "Shop"
    assert [each.task_id for each in story.owner.tasks(project="shop").items] == [task]
    assert len(story.owner.participants(project="shop").items) == 2


def test_human_review_does_not_hang_on_a_projects_case(start_story):
    story = start_story('[policy.human_review]\nprojects = ["payments"]')
    ann, bob = story.join("ann", project="Payments"), story.join("bob", project="Payments")
    task = ann.request_task("Fix it", to="bob").task_id
    bob.accept_task(task)
    assert bob.approval(bob.submit_result(task).approval_id).approvers == ("owner",)
