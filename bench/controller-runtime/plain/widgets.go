package main

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"bench/controller-runtime/api"
)

type reconciler struct {
	client.Client
}

func setup(ctx context.Context, manager ctrl.Manager) (*ctrl.Builder, reconcile.Reconciler, error) {
	r := &reconciler{manager.GetClient()}
	err := errors.Join(
		manager.GetFieldIndexer().IndexField(ctx, &api.Widget{}, "spec.secret", func(widget client.Object) []string {
			return []string{widget.(*api.Widget).Spec.Secret}
		}),
		manager.GetFieldIndexer().IndexField(ctx, &api.Widget{}, "spec.pool", func(widget client.Object) []string {
			return []string{widget.(*api.Widget).Spec.Pool}
		}),
	)
	return ctrl.NewControllerManagedBy(manager).
		For(&api.Widget{}).
		Owns(&corev1.ConfigMap{}).
		Watches(&corev1.Secret{}, r.widgetsNaming("spec.secret")).
		Watches(&api.Pool{}, r.widgetsNaming("spec.pool")), r, err
}

func (r *reconciler) widgetsNaming(field string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, named client.Object) (requests []ctrl.Request) {
		var widgets api.WidgetList
		if err := r.List(ctx, &widgets, client.InNamespace(named.GetNamespace()), client.MatchingFields{field: named.GetName()}); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "cannot list Widgets")
		}
		for i := range widgets.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&widgets.Items[i])})
		}
		return requests
	})
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget api.Widget
	if err := r.Get(ctx, request.NamespacedName, &widget); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var secret corev1.Secret
	if err := r.Get(ctx, client.ObjectKey{Namespace: widget.Namespace, Name: widget.Spec.Secret}, &secret); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	var pool api.Pool
	if err := r.Get(ctx, client.ObjectKey{Namespace: widget.Namespace, Name: widget.Spec.Pool}, &pool); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}

	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, ObservedGeneration: widget.Generation}
	switch {
	case len(secret.Data["token"]) == 0:
		ready.Reason, ready.Message = "NoToken", "Secret "+widget.Spec.Secret+" has no token"
	case !meta.IsStatusConditionTrue(pool.Status.Conditions, "Ready"):
		ready.Reason, ready.Message = "PoolNotReady", "Pool "+widget.Spec.Pool+" is not ready"
	default:
		output := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: widget.Namespace, Name: widget.Name}}
		if _, err := ctrl.CreateOrUpdate(ctx, r, output, func() error {
			output.Data = map[string]string{"secret": widget.Spec.Secret, "pool": widget.Spec.Pool}
			return ctrl.SetControllerReference(&widget, output, r.Scheme())
		}); err != nil {
			return ctrl.Result{}, err
		}
		ready.Status, ready.Reason = metav1.ConditionTrue, "Ready"
	}
	if !meta.SetStatusCondition(&widget.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Update(ctx, &widget)
}
