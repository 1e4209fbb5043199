//! The values behind `#[state]` parameters.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

/// A worker's state, by type.
#[derive(Clone, Default)]
pub struct States(HashMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl States {
    pub fn insert<S: Send + Sync + 'static>(&mut self, state: S) {
        // Boxed, so that the type to look for is sized even where the parameter's is not.
        self.0.insert(TypeId::of::<Box<S>>(), Arc::new(Box::new(state)));
    }

    /// Finds a `T` that was given as itself, in an `Arc` or in a `Box`.
    pub fn get<T: ?Sized + 'static>(&self) -> Option<&T> {
        let in_arc = || self.exact::<Arc<T>>().map(Arc::as_ref);
        let in_box = || self.exact::<Box<T>>().map(Box::as_ref);
        self.exact::<T>().or_else(in_arc).or_else(in_box)
    }

    fn exact<T: ?Sized + 'static>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<Box<T>>())?.downcast_ref::<Box<T>>().map(Box::as_ref)
    }
}

/// One `#[state]` parameter of a job or a step.
pub struct Need {
    type_name: fn() -> &'static str,
    is_met: fn(&States) -> bool,
}

impl Need {
    /// The need of a parameter of the type `&T`.
    pub const fn of<T: ?Sized + 'static>() -> Self {
        Self { type_name: type_name::<T>, is_met: |states| states.get::<T>().is_some() }
    }

    /// What is missing and how to give it, if anything is.
    pub(crate) fn check(&self, states: &States) -> Result<(), String> {
        let name = (self.type_name)();
        match ((self.is_met)(states), name.starts_with("dyn ")) {
            (true, _) => Ok(()),
            (false, true) => Err(format!(
                "needs the state `{name}`; give it to the worker with `.state(Arc::new(…) as Arc<{name}>)`"
            )),
            (false, false) => {
                Err(format!("needs the state `{name}`; give it to the worker with `.state(…)`"))
            }
        }
    }
}
