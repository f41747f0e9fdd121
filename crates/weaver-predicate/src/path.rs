//! The lookups that an expression makes.

use std::fmt;

use serde_json::Value;

use crate::tree::{Access, Node, Operator};

/// A name and the constant fields and indexes that follow it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    /// The name looked up in the scope.
    pub name: String,
    /// What is then looked up within its value.
    pub segments: Vec<Segment>,
}

/// One step into a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Segment {
    /// `.key` or `["key"]`. After a dot, digits index a list.
    Key(String),
    /// `[2]`, or `[-1]` from the end.
    Index(i64),
}

/// Text that parses back to the same path.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if crate::parse::is_plain_name(&self.name) {
            f.write_str(&self.name)?;
        } else {
            write!(f, "`{}`", self.name.replace('`', "``"))?;
        }
        self.segments.iter().try_for_each(|segment| match segment {
            Segment::Key(key) if crate::parse::is_plain_name(key) => write!(f, ".{key}"),
            Segment::Key(key) => write!(f, "[{}]", Value::from(key.as_str())),
            Segment::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// The constant start of the lookup that `node` is, and whether that is all of it.
pub(crate) fn of(node: &Node) -> Option<(Path, bool)> {
    let (base, accesses) = match node {
        Node::Access(base, accesses) => (&**base, accesses.as_slice()),
        other => (other, [].as_slice()),
    };
    let mut segments =
        accesses.iter().map_while(|access| match access {
            Access::Field(key)
            | Access::Subscript(
                Node::Constant(Value::String(key)) | Node::Given(Value::String(key)),
            ) => Some(Segment::Key(key.clone())),
            Access::Subscript(Node::Constant(index)) => index.as_i64().map(Segment::Index),
            Access::Subscript(_) => None,
        });
    let (name, rest) = match base {
        Node::Name(name) => (name.clone(), accesses.len()),
        Node::Whole => match segments.next()? {
            Segment::Key(name) => (name, accesses.len() - 1),
            Segment::Index(_) => return None,
        },
        _ => return None,
    };
    let segments: Vec<_> = segments.collect();
    let complete = segments.len() == rest;
    Some((Path { name, segments }, complete))
}

/// The lookups that are searched with `in` or `contains`, once for each search.
pub(crate) fn collect_searched(node: &Node, paths: &mut Vec<Path>) {
    match node {
        Node::And(items) | Node::Or(items) => {
            items.iter().for_each(|item| collect_searched(item, paths));
        }
        Node::Not(operand) => collect_searched(operand, paths),
        Node::Compare(first, rest) => {
            let searched = match rest.as_slice() {
                [(Operator::In | Operator::NotIn, right)] => of(right),
                [(Operator::Contains | Operator::NotContains, _)] => of(first),
                _ => None,
            };
            paths.extend(searched.map(|(path, _)| path));
        }
        _ => {}
    }
}

pub(crate) fn collect(node: &Node, paths: &mut Vec<Path>) {
    paths.extend(of(node).map(|(path, _)| path));
    match node {
        Node::Constant(_) | Node::Given(_) | Node::Name(_) | Node::Whole => {}
        Node::List(items) | Node::Set(items) | Node::And(items) | Node::Or(items) => {
            items.iter().for_each(|item| collect(item, paths));
        }
        Node::Sign { operand, .. } | Node::Not(operand) => collect(operand, paths),
        Node::Access(base, accesses) => {
            if !matches!(**base, Node::Name(_)) {
                collect(base, paths);
            }
            for access in accesses {
                if let Access::Subscript(index) = access {
                    collect(index, paths);
                }
            }
        }
        Node::Compare(first, rest) => {
            collect(first, paths);
            rest.iter().for_each(|(_, operand)| collect(operand, paths));
        }
    }
}
