//! The lesson menu, and the card of the open lesson.

use leptos::prelude::*;

use crate::{
    components::{Select, SelectOption},
    controller::use_controller,
    lessons::{LESSONS, find_lesson_index},
    state::use_run_state,
};

fn use_lesson_index() -> Memo<Option<usize>> {
    let link = use_run_state().link;
    Memo::new(move |_| find_lesson_index(link.read().get("lesson")?))
}

#[component]
pub fn LessonMenu() -> impl IntoView {
    let (controller, lesson_index) = (use_controller(), use_lesson_index());
    let mut options = vec![SelectOption::new("", "None")];
    for (index, lesson) in LESSONS.iter().enumerate() {
        options.push(SelectOption::new(&lesson.key, format!("{}. {}", index + 1, lesson.title)));
    }
    let get_lesson_key = move || lesson_index.get().map(|index| LESSONS[index].key.clone()).unwrap_or_default();
    let select_lesson = move |key: String| {
        if key.is_empty() { controller.remove_view_key("lesson") } else { controller.open_lesson(&key, "") }
    };
    view! { <Select label="Lesson" options value=get_lesson_key on_change=select_lesson /> }
}

#[component]
pub fn LessonCard() -> impl IntoView {
    let lesson_index = use_lesson_index();
    move || lesson_index.get().map(|index| view! { <LessonContent index /> })
}

#[component]
fn LessonContent(index: usize) -> impl IntoView {
    let (controller, lesson) = (use_controller(), &LESSONS[index]);
    let state = use_run_state();
    // After a failed run, the page shows the last one that finished.
    let is_lesson_run = move || {
        let displayed_run = state.finished_run.get().filter(|_| !state.is_running());
        lesson.describes_run(&state.link.read()) && displayed_run.is_none_or(|run| lesson.describes_run(&run.link))
    };
    let next_button = LESSONS.get(index + 1).map(|next_lesson| {
        view! { <button on:click=move |_| controller.open_lesson(&next_lesson.key, "")>"Next lesson"</button> }
    });
    view! {
        <section class="panel lesson" aria-label="Lesson">
            <h2>{format!("Lesson {}: {}", index + 1, lesson.title)}</h2>
            <Show
                when=is_lesson_run
                fallback=|| view! { <p>"The run below has other settings than this lesson, so its text does not apply."</p> }
            >
                <ol>{lesson.steps.iter().map(|step| view! { <li>{step.as_str()}</li> }).collect_view()}</ol>
                <p><strong>"Try it. "</strong>{lesson.expected_result.as_str()}</p>
            </Show>
            <div class="row">
                <button class="primary" on:click=move |_| controller.open_lesson(&lesson.key, &lesson.exercise_settings)>
                    {lesson.exercise_label.as_str()}
                </button>
                <button on:click=move |_| controller.open_lesson(&lesson.key, "")>"Back to the start"</button>
                {next_button}
            </div>
            <button class="quiet close" on:click=move |_| controller.remove_view_key("lesson")>"Close"</button>
        </section>
    }
}
