use relino::{Context, job, step};

type Done = anyhow::Result<()>;

#[derive(serde::Deserialize)]
struct ReadOnly;

#[derive(serde::Serialize)]
struct WriteOnly;

#[job]
async fn argument_cannot_be_written(_value: ReadOnly) -> Done { Ok(()) }

#[job]
async fn argument_cannot_be_read(_value: WriteOnly) -> Done { Ok(()) }

#[job]
async fn output_cannot_be_written() -> anyhow::Result<ReadOnly> { Ok(ReadOnly) }

#[step]
async fn output_cannot_be_read(_: &Context) -> anyhow::Result<WriteOnly> { Ok(WriteOnly) }

#[job]
async fn not_an_error() -> Result<(), WriteOnly> { Ok(()) }

#[job]
async fn not_a_result() -> WriteOnly { WriteOnly }

#[job(key = ids)]
async fn key_is_not_text(ids: Vec<u8>) -> anyhow::Result<usize> { Ok(ids.len()) }

#[step(key = ids)]
async fn step_key_is_not_text(_: &Context, ids: Vec<u8>) -> anyhow::Result<usize> { Ok(ids.len()) }

#[step]
fn cannot_be_copied(_: &Context, _value: &WriteOnly) -> Done { Ok(()) }

#[step(undo = step_key_is_not_text)]
async fn undo_takes_another_type(_: &Context) -> anyhow::Result<u8> { Ok(1) }

#[job(on_success = key_is_not_text)]
async fn callback_takes_another_type() -> Done { Ok(()) }

#[job]
async fn not_send() -> Done {
    let _local = std::rc::Rc::new(());
    std::future::ready(()).await;
    Ok(())
}

#[step]
async fn step_not_send(_: &Context) -> Done {
    let _local = std::rc::Rc::new(());
    std::future::ready(()).await;
    Ok(())
}

fn main() {}
